// AddressSanitizer: it is told of each change of stack, and LeakSanitizer of each live goroutine.
#include "fiber.hpp"

#if GORO_ASAN

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>

#include <cstdlib>

#include "context_switch.hpp"

namespace goro::detail {
namespace {

// With detect_stack_use_after_return, variables live in frames apart from the stack, which points
// to them. LeakSanitizer finds those only for the running goroutines.
[[gnu::no_sanitize_address]] void AddFakeFrames(Goroutine& goroutine) {
  const Fiber fiber = goroutine.fiber;
  auto* word = static_cast<void* const*>(goroutine.context.slot().load(kAcquire));
  if (word == nullptr || fiber.state == nullptr) return;
  for (const void* top = static_cast<const char*>(fiber.bottom) + fiber.size; word < top; ++word) {
    void* start = nullptr;
    void* end = nullptr;
    if (__asan_addr_is_in_fake_stack(fiber.state, *word, &start, &end) != nullptr) {
      AddLeakRoot(start, static_cast<char*>(end) - static_cast<char*>(start));
    }
  }
}

// It is registered after LeakSanitizer's check, and so runs before it.
[[gnu::constructor(101)]] void PrepareLeakCheck() {
  std::atexit([] { goroutine_pool.ForEach(AddFakeFrames); });
}

}  // namespace

void AttachThreadFiber(Machine& machine) {
  pthread_attr_t attributes;
  errno = pthread_getattr_np(pthread_self(), &attributes);
  if (errno != 0) FatalSystemError("pthread_getattr_np");
  void* bottom = nullptr;
  pthread_attr_getstack(&attributes, &bottom, &machine.own.fiber.size);
  pthread_attr_destroy(&attributes);
  machine.own.fiber.bottom = bottom;
}

[[gnu::no_sanitize_address]] Transfer SwitchFiber(Goroutine* from, Goroutine& to, void* context,
                                                  void* slot) {
  if (to.fiber.bottom == nullptr) {
    to.fiber.bottom = to.stack->bottom;
    to.fiber.size = to.stack->size();
    AddLeakRoot(to.fiber.bottom, to.fiber.size);
    AddLeakRoot(&to, sizeof(to));
  }
  if (from == nullptr) __asan_handle_no_return();  // Its frames' red zones must not outlast it.
  __sanitizer_start_switch_fiber(from != nullptr ? &from->fiber.state : nullptr, to.fiber.bottom,
                                 to.fiber.size);
  const Transfer transfer = JumpToContext(context, slot);
  __sanitizer_finish_switch_fiber(from->fiber.state, nullptr, nullptr);
  return transfer;
}

void BeginFiber() { __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr); }

void EndFiber(Machine& machine) { RemoveLeakRoot(machine.current, sizeof(Goroutine)); }

void BuryFiber(Machine& /*machine*/, const Stack& stack) {
  RemoveLeakRoot(stack.bottom, stack.size());
}

void AddLeakRoot(const void* start, size_t size) { __lsan_register_root_region(start, size); }
void RemoveLeakRoot(const void* start, size_t size) { __lsan_unregister_root_region(start, size); }

}  // namespace goro::detail

#endif
