// What the sanitizers are told about goroutines and their stacks. Without one, none of it is used.
#pragma once

#include <cstddef>

#include "goro/detail/park.hpp"
#include "goro/detail/sanitizers.hpp"

namespace goro::detail {

struct Machine;
struct Stack;

// A sanitizer's view of one goroutine, or of one thread's own stack. It belongs to whoever holds
// the goroutine.
struct Fiber {
#if GORO_TSAN || GORO_ASAN
  // The closure is on the heap, where a sanitizer can tell one goroutine's from the next one's.
  void* closure = nullptr;
  void* state = nullptr;         // TSan's fiber, or ASan's fake stack while it is not running.
  const void* cause = nullptr;   // See race::AcquireOnResume.
  const void* bottom = nullptr;  // Null until it first runs.
  size_t size = 0;
#endif
};

// On a new M, before its first switch.
void AttachThreadFiber(Machine& machine);

// A record's closure storage, from when the record is taken until it is freed.
void MakeSanitizedClosure(Goroutine& goroutine);
void FreeSanitizedClosure(Goroutine& goroutine);
void* SanitizedClosure(Goroutine& goroutine);
Goroutine& OwnerOfSanitizedClosure(void* storage);

// The switch from `from` to `context`, which is that of `to`. `from` is null if it has ended.
Transfer SwitchFiber(Goroutine* from, Goroutine& to, void* context, void* slot);

// The first call on a new stack.
void BeginFiber();

// When the running goroutine has ended: before its record is freed, and once its stack is left.
void EndFiber(Machine& machine);
void BuryFiber(Machine& machine, const Stack& stack);

// Has LeakSanitizer look for pointers in memory that the runtime mapped, or cease to.
void AddLeakRoot(const void* start, size_t size);
void RemoveLeakRoot(const void* start, size_t size);

}  // namespace goro::detail
