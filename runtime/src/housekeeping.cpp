#include "housekeeping.hpp"

#include <algorithm>

#include "handoff.hpp"
#include "idle.hpp"
#include "poller.hpp"
#include "scheduler.hpp"
#include "steal.hpp"
#include "steer.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

// The number of turns between visits follows their length, to come to about this.
constexpr Nanos kPeriod = 20 * kMicrosecond;
constexpr int64_t kMostTurnsBetween = 512;

constexpr Nanos kSlice = 500 * kMicrosecond;
constexpr Nanos kPollPeriod = 200 * kMicrosecond;  // While the P has other work.
constexpr int64_t kMostFromGlobalQueue = 128;

void ScheduleNextVisit(Processor& processor, Nanos now) {
  const uint64_t turns = processor.turns.load(kRelaxed);
  if (turns > processor.turns_then) {
    const Nanos span = now - processor.now;
    const uint64_t taken = turns - processor.turns_then;
    const Nanos cost = TurnCost(span, taken, processor.endings - processor.endings_then);
    processor.turn_cost.store((processor.turn_cost.load(kRelaxed) + cost) / 2, kRelaxed);
    const Nanos length = span / static_cast<Nanos>(taken) + 1;
    processor.turns_between = std::clamp<int64_t>(
        kPeriod / length, 1, std::min(2 * processor.turns_between, kMostTurnsBetween));
  }
  if (processor.head_start >= 0) {
    processor.resume_at = now + std::exchange(processor.head_start, -1) + 1;
    processor.turns_between = 1;
  }
  processor.now = now;
  processor.turns_then = turns;
  processor.endings_then = processor.endings;
  const int64_t direct_turns = tracing.load(kRelaxed) ? 0 : processor.turns_between;
  processor.housekeeping_turn.store(turns + direct_turns + 1, kRelaxed);
}

void EndLongSlice(Machine& machine, Processor& processor) {
  if (processor.queue.slices() == processor.slice) {
    if (processor.now - processor.slice_start < kSlice) return;
    processor.queue.EndSlice(machine.bias);
  }
  processor.slice = processor.queue.slices();
  processor.slice_start = processor.now;
}

void TakeFromGlobalQueue(Machine& machine, Processor& processor) {
  if (scheduler.global_queue.empty()) return;
  GoroutineList share;
  int64_t count = 0;
  {
    const SchedulerLock lock;
    const int64_t size = scheduler.global_queue.size();
    const bool reserved = processor.now < scheduler.global_reserved_until.load(kRelaxed);
    count = reserved ? size : std::min({size, size / Procs() + 1, kMostFromGlobalQueue});
    for (int64_t i = 0; i < count; ++i) share.PushBack(scheduler.global_queue.PopFront());
  }
  processor.queue.PushBack(machine.bias, share, count);
}

void PollSockets(Machine& machine, Processor& processor) {
  if (!PollerInUse()) return;
  if (!processor.queue.empty() &&
      (processor.now - processor.polled_at.load(kRelaxed) < kPollPeriod ||
       scheduler.watch.state() == Watch::State::kAsleep)) {
    return;
  }
  processor.polled_at.store(processor.now, kRelaxed);
  WakeList woken;
  Poll(machine, woken);
  // This P has beaten the sleeping watcher to the event, and the kernel woke that one for nothing,
  // at the sender's expense. Once up, it sees a P that polls, and naps instead.
  if (!woken.empty() && scheduler.watch.state() == Watch::State::kAsleep) CallWatcher();
  woken.WakeAll(machine);
}

}  // namespace

void Housekeep(Machine& machine) {
  Processor& processor = *machine.processor;
  ScheduleNextVisit(processor, ReadClock());
  EndLongSlice(machine, processor);
  TakeFromGlobalQueue(machine, processor);
  PollSockets(machine, processor);
  ForEachHeapOf(processor, [&](TimerHeap& heap) { heap.Fire(machine, processor.now); });
  if (processor.flush_caches.load(kRelaxed)) {
    processor.flush_caches.store(false, kRelaxed);
    FlushCaches(processor);
  }
}

bool GiveWay(Machine& machine) {
  Processor& processor = *machine.processor;
  if (Retiring(processor)) {
    HandOff(machine);
    return true;
  }
  if (SharesTooMuch(machine) && Retreat(machine)) return true;
  if (scheduler.suspended.empty() || processor.now < processor.resume_at) return false;
  SchedulerLock lock;
  if (scheduler.suspended.empty()) return false;
  machine.processor = nullptr;
  lock.Unbind(processor);
  lock.GiveToSuspended(processor);
  SteerToThisCore(processor);
  return true;
}

bool HasOutsideWork(const Processor& processor, Nanos now) {
  bool due = false;
  ForEachHeapOf(processor, [&](const TimerHeap& heap) { due = due || heap.earliest() <= now; });
  return due || !scheduler.global_queue.empty() || PollerHasEvents();
}

}  // namespace goro::detail
