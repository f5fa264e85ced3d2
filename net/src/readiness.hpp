// Waiting for one direction of a connection: for a signal, a deadline or a close.
//
// The deadline is only a number until somebody has to park. The waiter then sets the alarm, unless
// it is already set for an earlier time; when it rings, the waiter looks at the clock again. So
// pushing a deadline back never touches a timer.
#pragma once

#include <cstdint>
#include <optional>

#include "goro/detail/alarm.hpp"
#include "goro/detail/park.hpp"
#include "goro/time.hpp"

namespace goro::detail {

// Only one goroutine at a time may be in Await. The rest may be called by anyone.
class Readiness {
 public:
  enum class Outcome : uint8_t {
    kReady,
    kClosed,
    kExpired,   // The deadline had passed before the call.
    kTimedOut,  // It passed during the call.
  };

  explicit Readiness(WaitReason reason) : reason_(reason) {}
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness() { CancelAlarm(); }

  // Starts a use, with no deadline, on the clock that real() gives. Only Signal may run meanwhile.
  void Open();

  // Takes the signal. If `park` is set and there is none, it waits for one, or until `limit`, which
  // also counts as ready.
  Outcome Await(bool park, TimePoint limit = TimePoint::max());

  void Signal();
  void Signal(Thread& thread, WakeList& woken);

  // TimePoint{} clears it. Returns false after Close.
  bool SetDeadline(TimePoint deadline);

  // Ends the present Await and all later ones.
  void Close();

  // kClosedError, kDeadlineError or 0.
  static int ErrorOf(Outcome outcome);

 private:
  struct Bell : Alarm {
    Bell(Thread& thread, Readiness& owner)
        : Alarm(thread, &Ring, owner.real() ? Clock::kReal : Clock::kCallers), owner(owner) {}
    Readiness& owner;
  };

  // Virtual time stands still while a socket is awaited, so its deadlines run on the real clock.
  [[nodiscard]] bool real() const { return reason_ == WaitReason::kIo; }

  static void Ring(Alarm& alarm, Thread& thread, TimePoint now, WakeList& woken);
  void CancelAlarm();

  BiasedLock lock_;
  // Under lock_. TimePoint::max() stands for never.
  Goroutine* waiter_ = nullptr;
  TimePoint deadline_ = TimePoint::max();
  TimePoint rings_at_ = TimePoint::max();  // The bell rings by then.
  bool signalled_ = false;
  bool closed_ = false;
  bool bell_used_ = false;

  const WaitReason reason_;
  std::optional<Bell> bell_;  // Replaced only by Open.
};

}  // namespace goro::detail
