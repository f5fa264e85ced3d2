// One P's pending alarms, in a 4-ary heap.
//
// Most timeouts are pushed back or cancelled, and never fire. Pushing one back changes only the
// alarm: its key stays early, and is corrected if it ever reaches the top. A new timeout is usually
// the latest, so adding and cancelling it move nothing.
#pragma once

#include <cstdint>

#include "goro/detail/alarm.hpp"
#include "system.hpp"

namespace goro::detail {

inline Nanos ToNanos(TimePoint time) { return time.time_since_epoch().count(); }
inline TimePoint ToTimePoint(Nanos time) { return TimePoint(std::chrono::nanoseconds(time)); }

class alignas(64) TimerHeap {
 public:
  // No alarm is due before this. It and size() may be read without the lock.
  [[nodiscard]] Nanos earliest() const { return earliest_.load(kRelaxed); }
  [[nodiscard]] uint32_t size() const { return size_.load(kRelaxed); }

  BiasedLock& lock() { return lock_; }

  // Under the lock. Returns whether earliest() moved earlier.
  bool Set(Alarm& alarm, TimePoint when);
  void Remove(Alarm& alarm);

  // Runs the callbacks of the alarms that are due, and wakes whom they name. Hold no lock.
  void Fire(Thread& thread, Nanos now);

 protected:
  // The rest is under the lock. Takes out the first alarm; or returns null, having only corrected
  // its key. That keeps alarms firing in the order of their deadlines.
  Alarm* PopEarliest();
  static void Ring(Alarm& alarm, Thread& thread, Nanos now, WakeList& woken) {
    alarm.callback_(alarm, thread, ToTimePoint(now), woken);
  }

  // Has a pending alarm seem never to be due, until UnmuteAll.
  void Mute(Alarm& alarm) { Sift(alarm.index_, {kNever, &alarm}); }
  void UnmuteAll();

 private:
  struct Slot {
    Nanos key;
    Alarm* alarm;
  };

  void Grow();
  void Place(uint32_t index, Slot slot);
  void Sift(uint32_t index, Slot slot);

  BiasedLock lock_;  // Guards the rest, and the alarms.
  Slot* slots_ = nullptr;
  uint32_t capacity_ = 0;
  Atomic<uint32_t> size_{0};
  Atomic<Nanos> earliest_{kNever};
};

}  // namespace goro::detail
