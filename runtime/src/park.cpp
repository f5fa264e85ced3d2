// Parking, waking and yielding. A goroutine that parks switches straight to the next one; the
// scheduler loop is only for when there is none, or housekeeping is due.
#include "goro/detail/park.hpp"

#include <sched.h>

#include "bubble.hpp"
#include "context_switch.hpp"
#include "exit.hpp"
#include "goro/go.hpp"
#include "handoff.hpp"
#include "pause.hpp"
#include "preempt.hpp"
#include "scheduler.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

// The exchange with a goroutine is often over sooner than a thread can fall asleep and wake.
void WaitAsPlainThread(Machine& machine) {
  constexpr Nanos kSpin = 20 * kMicrosecond;
  const ExitPause pause(machine);
  const InView view(machine);
  const Nanos start = ReadClock();
  if (machine.last_wait_was_short) {
    while (!machine.note.posted() && ReadClock() < start + kSpin) CpuPause();
  }
  machine.note.Wait();
  machine.last_wait_was_short = ReadClock() - start < 5 * kSpin;
}

Transfer AwaitScheduling(Machine& machine) {
  if (!machine.current->Has(Goroutine::kOwnsThread)) return SwitchToScheduler(machine);
  if (machine.plain()) {
    WaitAsPlainThread(machine);
  } else {
    HandOff(machine);
    Rest(machine);
    AwaitProcessor(machine);
  }
  return NoSwitch(machine);
}

[[gnu::noinline]] Transfer SuspendSlowly(Machine& machine) {
  Trace(machine, TraceEvent::kPark);
  if (machine.bubble != nullptr) machine.bubble->Park(machine);
  return AwaitScheduling(machine);
}

[[gnu::noinline]] Transfer SwitchSlowly(Machine& machine, Goroutine& next) {
  if (void* context = DirectContext(machine, next)) return SwitchTo(machine, next, context);
  return SwitchToScheduler(machine);
}

[[gnu::always_inline]] inline Transfer SwitchToDequeued(Machine& machine, Goroutine& next) {
  if (next.traits == 0) [[likely]] {
    if (void* context = next.context.Take()) [[likely]]
      return SwitchTo(machine, next, context);
  }
  return SwitchSlowly(machine, next);
}

[[gnu::noinline]] Transfer SuspendUnbiased(Machine& machine) {
  RunQueue<Goroutine>& queue = machine.processor->queue;
  Goroutine* next = queue.empty() ? nullptr : queue.Pop(machine.bias);
  return next != nullptr ? SwitchToDequeued(machine, *next) : SuspendSlowly(machine);
}

bool WakesSlowly(const Goroutine& goroutine) {
  return (goroutine.traits & (Goroutine::kOwnsThread | Goroutine::kInBubble)) != 0;
}

[[gnu::noinline]] void WakeSlowly(Goroutine& goroutine) {
  if (goroutine.Has(Goroutine::kInBubble)) return goroutine.bubble->Ready(goroutine);
  ScheduleElsewhere(goroutine);
}

[[gnu::noinline]] void WakeInFull(Machine& machine, Goroutine& goroutine) {
  Trace(machine, TraceEvent::kWake, machine.processor, &goroutine);
  goroutine.wait_reason.store(WaitReason::kRunnable, kRelaxed);
  if (machine.processor == nullptr || WakesSlowly(goroutine)) return WakeSlowly(goroutine);
  machine.processor->queue.PushNext(machine.bias, &goroutine);
  AnnounceWork(*machine.processor);
}

[[gnu::noinline]] Transfer YieldSlowly(Machine& machine) {
  Goroutine* self = machine.current;
  if (machine.plain()) {
    sched_yield();
    return NoSwitch(machine);
  }
  if (machine.bubble != nullptr) {
    Trace(machine, TraceEvent::kYield);
    machine.bubble->Yield(machine);
    return AwaitScheduling(machine);
  }
  if (self->Has(Goroutine::kOwnsThread)) {
    Preempt(machine);
    return NoSwitch(machine);
  }
  Trace(machine, TraceEvent::kYield);
  if (machine.processor == nullptr) {
    SchedulerLock().PushGlobal(self);
  } else {
    machine.yielded = self;
    machine.processor->Poke();
  }
  return SwitchToScheduler(machine);
}

Thread* PassCheckpoint(Machine& machine) {
  uint64_t random = 0;
  if (machine.bubble->Checkpoint(machine, random)) FinishSwitch(YieldSlowly(machine));
  Thread* thread = CurrentThread();
  thread->random_state = random;
  thread->bias.Renounce();  // Which paths a call takes must not depend on the thread's past.
  return thread;
}

}  // namespace

void ScheduleElsewhere(Goroutine& goroutine) {
  if (goroutine.Has(Goroutine::kOwnsThread)) {
    goroutine.machine->note.Post();
  } else {
    SchedulerLock().PushGlobal(&goroutine);
  }
}

Goroutine* PrepareToPark(Thread& thread, WaitReason reason) {
  const Processor* processor = AsMachine(thread).processor;
  Goroutine* self = thread.current;
  race::Release(&goroutine_pool);  // Only CountOthersRunnable acquires it.
  self->wait_reason.store(reason, kRelaxed);
  self->parked_at.store(processor != nullptr ? processor->now : ReadClock(), kRelaxed);
  return self;
}

Transfer Suspend(Thread& thread) {
  Machine& machine = AsMachine(thread);
  Processor* processor = machine.processor;
  if (processor != nullptr && machine.current->traits == 0 && processor->BeginTurn()) [[likely]] {
    Goroutine* next = processor->queue.TryPop(machine.bias);
    return next != nullptr ? SwitchToDequeued(machine, *next) : SuspendUnbiased(machine);
  }
  return SuspendSlowly(machine);
}

Transfer Yield(Thread& thread) {
  Machine& machine = AsMachine(thread);
  Processor* processor = machine.processor;
  Goroutine* self = machine.current;
  if (processor != nullptr && self->traits == 0 && processor->BeginTurn()) [[likely]] {
    if (!processor->queue.empty()) [[likely]] {
      Goroutine* next = processor->queue.Rotate(machine.bias, self);
      if (next != self) [[likely]]
        return SwitchToDequeued(machine, *next);
    }
    if (scheduler.global_queue.empty()) return NoSwitch(machine);
  }
  return YieldSlowly(machine);
}

void Wake(Thread& thread, Goroutine* goroutine) {
  Processor* processor = AsMachine(thread).processor;
  race::Waking(*goroutine);
  goroutine->context.Prefetch(2);
  if (processor == nullptr || WakesSlowly(*goroutine) || tracing.load(kRelaxed)) [[unlikely]] {
    return WakeInFull(AsMachine(thread), *goroutine);
  }
  goroutine->wait_reason.store(WaitReason::kRunnable, kRelaxed);
  if (!processor->queue.TryPushNext(thread.bias, goroutine)) [[unlikely]] {
    return WakeInFull(AsMachine(thread), *goroutine);
  }
  if (!asymmetric_fences) __builtin_unreachable();  // There would be no bias.
  AnnounceWork(*processor);
}

bool OthersRunnable() {
  const Entry entry;
  const Machine& machine = AsMachine(entry.thread());
  return machine.processor != nullptr && machine.current->traits == 0 &&
         !machine.processor->queue.empty();
}

void WakeList::Add(Goroutine* goroutine) {
  goroutine->next = nullptr;
  (head_ == nullptr ? head_ : tail_->next) = goroutine;
  tail_ = goroutine;
}

void WakeList::WakeEach(Thread& thread) {
  Machine& machine = AsMachine(thread);
  Processor* processor = machine.processor;
  GoroutineList local;
  int64_t count = 0;
  while (head_ != nullptr) {
    Goroutine* goroutine = std::exchange(head_, head_->next);
    Trace(machine, TraceEvent::kWake, processor, goroutine);
    race::Waking(*goroutine);
    goroutine->wait_reason.store(WaitReason::kRunnable, kRelaxed);
    if (processor == nullptr || WakesSlowly(*goroutine)) {
      WakeSlowly(*goroutine);
    } else {
      local.PushBack(goroutine);
      ++count;
    }
  }
  if (count == 0) return;
  processor->queue.PushNext(thread.bias, local.PopFront());
  if (count > 1) processor->queue.PushBack(thread.bias, local, count - 1);
  // The scheduler loop is about to run one of them, and announces any that are left.
  if (machine.current != &machine.own) AnnounceWork(*processor);
}

void ParkForever(WaitReason reason) {
  Entry entry;
  PrepareToPark(entry.thread(), reason);
  entry.Park();
  __builtin_trap();
}

Thread* Attend(Thread& thread) noexcept {
  Machine& machine = AsMachine(thread);
  if (machine.lease.Has(Lease::kForked)) RefuseForkedChild();
  if (machine.lease.Settle()) {
    machine.processor = nullptr;
    // With ticks it may go on without a P: the next one stops it if it is computing. A goroutine
    // that only makes one blocking call after another so costs a single hand-off.
    if (machine.has_ticks.load(kRelaxed)) {
      if (SchedulerLock().TakeIdle(machine)) Trace(machine, TraceEvent::kRun);
    } else {
      AwaitProcessor(machine);
    }
  }
  if (machine.lease.Has(Lease::kStop)) ResumeUnlessExiting(machine);
  if (machine.lease.Has(Lease::kPreempt)) PreemptIfSpent(machine);
  return machine.lease.Has(Lease::kObserved) ? PassCheckpoint(machine) : &machine;
}

}  // namespace goro::detail
