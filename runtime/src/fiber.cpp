// What the two sanitizers share: closures on the heap.
#include "fiber.hpp"

#if GORO_TSAN || GORO_ASAN

#if GORO_ASAN
#include <sanitizer/lsan_interface.h>
#endif

#include "goroutine.hpp"

namespace goro::detail {
namespace {

struct HeapClosure {
  alignas(std::max_align_t) std::array<std::byte, kInlineClosureSize> storage;
  Goroutine* owner;
};

}  // namespace

// This allocates inside the runtime. The sanitizer's allocator is not one that a suspended thread
// holds for long: the monitor releases such a thread.
void MakeSanitizedClosure(Goroutine& goroutine) {
  goroutine.fiber = {.closure = new HeapClosure{{}, &goroutine}};
#if GORO_ASAN
  __lsan_ignore_object(goroutine.fiber.closure);  // A root, for a goroutine that has yet to run.
#endif
}

void FreeSanitizedClosure(Goroutine& goroutine) {
  delete static_cast<HeapClosure*>(goroutine.fiber.closure);
  goroutine.fiber = {};
}

void* SanitizedClosure(Goroutine& goroutine) { return goroutine.fiber.closure; }

Goroutine& OwnerOfSanitizedClosure(void* storage) {
  return *static_cast<HeapClosure*>(storage)->owner;
}

}  // namespace goro::detail

#endif
