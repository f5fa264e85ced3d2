#include "handoff.hpp"

#include "bubble.hpp"
#include "goro/go.hpp"
#include "housekeeping.hpp"
#include "scheduler.hpp"
#include "trace.hpp"

namespace goro {
namespace detail {
namespace {

void EmptyIntoGlobalQueue(Machine& caller, Processor& processor) {
  FlushCaches(processor);
  GoroutineList all = processor.queue.TakeAll(caller.bias);
  SchedulerLock lock;
  while (Goroutine* goroutine = all.PopFront()) lock.PushGlobal(goroutine);
}

}  // namespace

void PassOn(Machine& caller, Processor& processor, Precedence precedence) {
  if (Retiring(processor)) EmptyIntoGlobalQueue(caller, processor);
  // An idle P's watcher sees to timers and sockets, but a suspended thread would not.
  const bool outside_work = !scheduler.suspended.empty() && HasOutsideWork(processor, ReadClock());
  SchedulerLock lock;
  lock.Unbind(processor);
  const bool own_work = !processor.queue.empty();
  if (Retiring(processor) && !own_work) return lock.Retire(processor);
  const bool spare_first =
      (own_work || outside_work) && precedence == Precedence::kOwnWork && !scheduler.spares.empty();
  if (!spare_first && lock.GiveToSuspended(processor)) return;
  if (spare_first || own_work) {
    processor.head_start = 0;
    lock.GiveToSpare(processor);
  } else {
    lock.MakeIdle(processor, false);
  }
}

void HandOff(Machine& machine) {
  if (machine.processor == nullptr) return;
  PassOn(machine, *std::exchange(machine.processor, nullptr), Precedence::kOwnWork);
}

void AwaitProcessor(Machine& machine) {
  bool got = false;
  {
    SchedulerLock lock;
    got = lock.TakeIdle(machine) || lock.TakeOrphan(machine);
    if (!got) scheduler.suspended.PushBack(&machine);
  }
  if (!got) Rest(machine);
  Trace(machine, TraceEvent::kRun);
}

BlockingScope::BlockingScope() {
  const Entry entry;
  Machine& machine = AsMachine(entry.thread());
  if (machine.bubble != nullptr) machine.bubble->LetGo(machine);
  if (machine.processor == nullptr) return;
  scheduler.handoffs.fetch_add(1, kRelaxed);
  Trace(machine, TraceEvent::kHandOff);
  const KeepErrno keep;
  HandOff(machine);
}

BlockingScope::~BlockingScope() {
  Entry entry;
  Machine& machine = AsMachine(entry.thread());
  if (machine.plain() || machine.processor != nullptr) return;
  if (SchedulerLock lock; lock.TakeIdle(machine) || lock.TakeOrphan(machine)) {
    Trace(machine, TraceEvent::kRun);
    return;
  }
  entry.Switch(Yield(machine));
}

}  // namespace detail

void LockOSThread() {
  const detail::Entry entry;
  detail::Machine& machine = detail::AsMachine(entry.thread());
  if (machine.plain()) return;
  ++machine.current->thread_locks;
  machine.current->machine = &machine;
  machine.current->traits |= detail::Goroutine::kOwnsThread;
}

void UnlockOSThread() {
  const detail::Entry entry;
  detail::Goroutine& self = *entry.thread().current;
  if (self.thread_locks > 0 && --self.thread_locks == 0) {
    self.traits &= ~detail::Goroutine::kOwnsThread;
  }
}

}  // namespace goro
