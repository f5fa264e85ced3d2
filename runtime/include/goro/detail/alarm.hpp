// The timer under every sleep, timeout and deadline.
#pragma once

#include <cstdint>

#include "goro/detail/park.hpp"
#include "goro/time.hpp"

namespace goro::detail {

class OwnedAlarm;
class TimerHeap;

// Derive from it to give the callback its state. An alarm lives in the heap of the P on which it
// was made (under synctest, in the virtual one), and that heap's lock guards it. Pushing it back
// costs a store. Cancel it before destroying it.
//
// Lock order: an alarm's lock comes before the locks that its callback takes.
class Alarm {
 public:
  // Runs inside the runtime on any thread, with lock() held as an outer lock and the alarm no
  // longer pending. It may take other locks, call SetLocked, and Spawn. The goroutines that it adds
  // to `woken` are woken after it returns.
  using Callback = void (*)(Alarm& alarm, Thread& thread, TimePoint now, WakeList& woken);

  // Under synctest the caller's clock is the virtual one. Setting an alarm of a bubble that has
  // ended is a fatal error.
  enum class Clock : uint8_t { kCallers, kReal };

  Alarm(Thread& thread, Callback callback, Clock clock = Clock::kCallers);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() = default;

  // Both return whether the alarm was pending. Hold no lock. When they return, the callback is not
  // running for an earlier setting, and will not.
  bool Set(Thread& thread, TimePoint when);
  bool Cancel(Thread& thread);

  // As Set, between PrepareToPark and Park. It saves waking a thread to watch the clock.
  void SetAndExpectPark(Thread& thread, TimePoint when);

  // Fires the alarm now if it is due, for those who poll rather than park. Hold no lock.
  void FireIfDue(Thread& thread);

  // The time on this alarm's clock.
  [[nodiscard]] TimePoint Now() const;
  // True only if `when` is well after Now(). It is much quicker than that.
  [[nodiscard]] bool FarOff(TimePoint when) const;

  // For a change that must be atomic with the derived class's state.
  [[nodiscard]] BiasedLock& lock() const { return *lock_; }
  bool SetLocked(TimePoint when) {
    const bool was_pending = pending();
    if (was_pending && when >= when_) {
      when_ = when;
    } else {
      Schedule(when, false);
    }
    return was_pending;
  }
  bool CancelLocked();
  [[nodiscard]] bool pending() const { return index_ != kNotPending; }
  [[nodiscard]] TimePoint when() const { return when_; }

  // Null unless it is one.
  OwnedAlarm* AsOwned();

 private:
  friend class OwnedAlarm;
  friend class TimerHeap;
  static constexpr uint32_t kNotPending = UINT32_MAX;

  void Schedule(TimePoint when, bool about_to_park);

  TimerHeap* heap_;
  BiasedLock* lock_;  // The heap's.
  const Callback callback_;
  TimePoint when_;  // Never earlier than its key in the heap.
  uint32_t index_ = kNotPending;
  uint16_t generation_ = 0;  // Of its virtual clock; 0 on the real one.
  bool owned_ = false;
};

// An alarm that its heap keeps alive while it is pending.
class OwnedAlarm : public Alarm {
 public:
  // Called outside the runtime, in place of the callback, if its bubble ends first.
  virtual void Drop() = 0;

 protected:
  OwnedAlarm(Thread& thread, Callback callback) : Alarm(thread, callback) { owned_ = true; }
  ~OwnedAlarm() = default;
};

}  // namespace goro::detail
