// Alarms, and the clock and sleep that stand on them.
#include "goro/detail/alarm.hpp"

#include "bubble.hpp"
#include "goro/detail/synctest.hpp"
#include "goro/panic.hpp"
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

VirtualClock& AsVirtual(TimerHeap* heap) { return *static_cast<VirtualClock*>(heap); }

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

Alarm::Alarm(Thread& thread, Callback callback, Clock clock)
    : heap_(&HeapFor(AsMachine(thread))), callback_(callback) {
  if (thread.bubble != nullptr && clock == Clock::kCallers) [[unlikely]] {
    heap_ = &thread.bubble->clock();
    generation_ = thread.bubble->clock().generation();
  }
  lock_ = &heap_->lock();
}

OwnedAlarm* Alarm::AsOwned() { return owned_ ? static_cast<OwnedAlarm*>(this) : nullptr; }

TimePoint Alarm::Now() const {
  return ToTimePoint(generation_ == 0 ? ReadClock() : AsVirtual(heap_).now());
}

// The coarse clock is a tick behind, or a few when a core has been held up.
bool Alarm::FarOff(TimePoint when) const {
  return generation_ == 0 && ReadClock(CLOCK_MONOTONIC_COARSE) + kSecond < ToNanos(when);
}

void Alarm::Schedule(TimePoint when, bool about_to_park) {
  if (generation_ == 0) [[likely]] {
    if (heap_->Set(*this, when)) AnnounceAlarm(*CurrentMachine(), ToNanos(when), about_to_park);
  } else if (generation_ == AsVirtual(heap_).generation()) {
    heap_->Set(*this, when);
  } else {
    Fatal("synctest: a timer or Pipe was used after the bubble that made it had ended");
  }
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
  Schedule(when, true);
}

void Alarm::FireIfDue(Thread& thread) {
  if (generation_ == 0) [[likely]] {
    const SpawnInto outside(thread, nullptr);
    heap_->Fire(thread, ReadClock());
  } else if (generation_ == AsVirtual(heap_).generation()) {
    AsVirtual(heap_).FireDue(thread);
  }
}

TimePoint ToRealTime(TimePoint time) {
  if (!InBubble() || time == TimePoint::max()) return time;
  const TimePoint now = Now();
  return Duration(std::max(time, now) - now).After(ToTimePoint(ReadClock()));
}

}  // namespace detail

TimePoint Now() {
  if (detail::InBubble()) [[unlikely]]
    return detail::ToTimePoint(detail::CurrentThread()->bubble->clock().now());
  return detail::ToTimePoint(detail::ReadClock());
}

void SleepUntil(TimePoint deadline) {
  if (deadline <= Now()) return;
  detail::Entry entry;
  detail::Sleeper sleeper(entry.thread());
  sleeper.goroutine = PrepareToPark(entry.thread(), detail::WaitReason::kSleep);
  sleeper.SetAndExpectPark(entry.thread(), deadline);
  entry.Park();
}

}  // namespace goro
