#include "symbols.hpp"

#include <link.h>

#include <array>
#include <cerrno>
#include <span>

#include "absl/debugging/internal/demangle.h"
#include "absl/debugging/symbolize.h"
#include "goro/detail/atomic.hpp"
#include "goro/detail/race.hpp"

#ifdef GORO_LIBBACKTRACE_HEADER
#include GORO_LIBBACKTRACE_HEADER
#endif

namespace goro::detail {
namespace {

using Visit = absl::FunctionRef<void(const SourceFrame&)>;

constexpr int kLongestName = 1024;

// Fills in the module that holds the address in `offset`.
int FindModule(dl_phdr_info* module, size_t /*size*/, void* address) {
  SourceFrame& frame = *static_cast<SourceFrame*>(address);
  const uintptr_t offset = frame.offset - module->dlpi_addr;
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) {
      frame.file = *module->dlpi_name != '\0' ? module->dlpi_name : program_invocation_name;
      frame.offset = offset;
      return 1;
    }
  }
  return 0;
}

#ifdef GORO_LIBBACKTRACE_HEADER
void IgnoreError(void* /*unused*/, const char* /*message*/, int /*error*/) {}

// Not a static with a guard: a thread may be stopped at any point.
backtrace_state* DebugInfo() {
  static constinit Atomic<backtrace_state*> state{nullptr};
  if (state.load() == nullptr) {
    state.store(backtrace_create_state(nullptr, /*threaded=*/1, IgnoreError, nullptr));
  }
  return state.load();
}

// Returns false if there is no debug information for `pc`.
bool VisitSourceLines(uintptr_t pc, Visit visit) {
  struct Search {
    Visit visit;
    bool found = false;
  } search{visit};
  const auto on_frame = [](void* address, uintptr_t /*pc*/, const char* file, int line,
                           const char* function) {
    if (file == nullptr || function == nullptr || line == 0) return 0;
    std::array<char, kLongestName> name{};
    const bool mangled = absl::debugging_internal::Demangle(function, name.data(), kLongestName);
    Search& self = *static_cast<Search*>(address);
    self.found = true;
    self.visit({.function = mangled ? name.data() : function, .file = file, .line = line});
    return 0;
  };
  if (backtrace_state* state = DebugInfo())
    backtrace_pcinfo(state, pc, on_frame, IgnoreError, &search);
  return search.found;
}
#endif

}  // namespace

void Symbolize(uintptr_t pc, Visit visit) {
  const race::Hidden hidden;  // TSan cannot see how the libraries guard their caches.
#ifdef GORO_LIBBACKTRACE_HEADER
  if (VisitSourceLines(pc, visit)) return;
#endif
  std::array<char, kLongestName> name{};
  const bool named = absl::Symbolize(reinterpret_cast<void*>(pc), name.data(), kLongestName);
  SourceFrame frame{.function = named ? name.data() : "??", .file = "", .offset = pc};
  dl_iterate_phdr(FindModule, &frame);
  visit(frame);
}

}  // namespace goro::detail
