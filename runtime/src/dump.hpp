// Goroutine dumps as text.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "goroutine.hpp"

namespace goro::detail {

// It runs while other threads are stopped anywhere, so it may only read the record.
using GoroutineFilter = absl::FunctionRef<bool(const Goroutine&)>;

// As DumpGoroutines, for the live goroutines that `filter` accepts, internal ones included, and no
// plain thread. Call it outside the runtime.
std::string DumpGoroutinesIf(GoroutineFilter filter);

// `goroutine 7 "name"`, with the name's quotes and control characters escaped. It ends in a NUL.
std::array<char, 432> Label(const Goroutine& goroutine);

struct Snapshot;

// Passes the text to `write`, an entry at a time, and empty pieces while it prepares them. It does
// not call malloc.
void FormatSnapshot(Snapshot& snapshot, absl::FunctionRef<void(std::string_view)> write);

}  // namespace goro::detail
