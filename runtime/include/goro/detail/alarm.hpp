// The timer under every sleep, timeout and deadline.
#pragma once

#include <cstdint>

#include "goro/detail/park.hpp"
#include "goro/time.hpp"

namespace goro::detail {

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

  Alarm(Thread& thread, Callback callback);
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

  // For a change that must be atomic with the derived class's state.
  [[nodiscard]] BiasedLock& lock() const;
  bool SetLocked(TimePoint when);
  bool CancelLocked();
  [[nodiscard]] bool pending() const { return index_ != kNotPending; }
  [[nodiscard]] TimePoint when() const { return when_; }

 private:
  friend class TimerHeap;
  static constexpr uint32_t kNotPending = UINT32_MAX;

  TimerHeap* const heap_;
  const Callback callback_;
  TimePoint when_;  // Never earlier than its key in the heap.
  uint32_t index_ = kNotPending;
};

}  // namespace goro::detail
