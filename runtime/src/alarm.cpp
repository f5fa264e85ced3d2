// Alarms, and the clock and sleep that stand on them.
#include "goro/detail/alarm.hpp"

#include "poller.hpp"
#include "scheduler.hpp"

namespace goro {
namespace detail {
namespace {

TimerHeap& HeapFor(Machine& machine) {
  if (machine.processor != nullptr) return machine.processor->timers;
  const std::span all = AllProcessors();
  return all[machine.id % all.size()]->timers;
}

// Sees that an idle P will fire an alarm that has become its heap's earliest.
void AnnounceAlarm(Machine& machine, Nanos when, bool about_to_park) {
  if (machine.processor == nullptr) FullFence();
  if (!scheduler.watch.WouldMiss(when)) return;
  // A thread that is about to run out of work becomes the watcher itself.
  const bool may_call = !about_to_park || machine.processor == nullptr;
  if (!may_call && scheduler.watch.state() == Watch::State::kVacant) return;
  SchedulerLock lock;
  if (scheduler.watch.WakeBy(when)) {
    WakePollerBy(when);
  } else if (may_call && scheduler.watch.state() == Watch::State::kVacant) {
    lock.CallWatcher();
  }
}

struct Sleeper : Alarm {
  explicit Sleeper(Thread& thread) : Alarm(thread, Ring) {}

  static void Ring(Alarm& alarm, Thread& /*thread*/, TimePoint /*now*/, WakeList& woken) {
    woken.Add(static_cast<Sleeper&>(alarm).goroutine);
  }

  Goroutine* goroutine = nullptr;
};

}  // namespace

Alarm::Alarm(Thread& thread, Callback callback)
    : heap_(&HeapFor(AsMachine(thread))), callback_(callback) {}

BiasedLock& Alarm::lock() const { return heap_->lock(); }

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
TimePoint Alarm::Now() const { return ToTimePoint(ReadClock()); }

bool Alarm::SetLocked(TimePoint when) {
  const bool was_pending = pending();
  if (heap_->Set(*this, when)) AnnounceAlarm(*CurrentMachine(), ToNanos(when), false);
  return was_pending;
}

bool Alarm::CancelLocked() {
  if (!pending()) return false;
  heap_->Remove(*this);
  return true;
}

bool Alarm::Set(Thread& thread, TimePoint when) {
  const Guard guard(thread.bias, lock());
  return SetLocked(when);
}

bool Alarm::Cancel(Thread& thread) {
  const Guard guard(thread.bias, lock());
  return CancelLocked();
}

void Alarm::SetAndExpectPark(Thread& thread, TimePoint when) {
  const Guard guard(thread.bias, lock());
  if (heap_->Set(*this, when)) AnnounceAlarm(AsMachine(thread), ToNanos(when), true);
}

void Alarm::FireIfDue(Thread& thread) { heap_->Fire(thread, ToNanos(Now())); }

}  // namespace detail

TimePoint Now() { return detail::ToTimePoint(detail::ReadClock()); }

void SleepUntil(TimePoint deadline) {
  if (deadline <= Now()) return;
  detail::Entry entry;
  detail::Sleeper sleeper(entry.thread());
  sleeper.goroutine = PrepareToPark(entry.thread(), detail::WaitReason::kSleep);
  sleeper.SetAndExpectPark(entry.thread(), deadline);
  entry.Park();
}

}  // namespace goro
