// Naming the code at an address. Nothing here calls malloc.
#pragma once

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace goro::detail {

struct SourceFrame {
  std::string_view function;  // "??" if it is unknown.
  // With debug information, the source file and line. Without, `line` is 0, and the others are the
  // program or library and the offset in it.
  std::string_view file;
  int line = 0;
  uintptr_t offset = 0;
};

// Calls `visit` for each function that is inlined at `pc`, innermost first, and then for the one
// that holds them.
void Symbolize(uintptr_t pc, absl::FunctionRef<void(const SourceFrame&)> visit);

}  // namespace goro::detail
