// The waiting, signalling and deadline of one direction of a connection.
#include "readiness.hpp"

#include <algorithm>
#include <utility>

#include "goro/detail/synctest.hpp"
#include "status.hpp"

namespace goro::detail {

void Readiness::Open() {
  CancelAlarm();
  Section section(lock_);
  deadline_ = rings_at_ = TimePoint::max();
  signalled_ = closed_ = bell_used_ = false;
  section.Unlock();
  bell_.emplace(section.thread(), *this);
}

Readiness::Outcome Readiness::Await(bool park, TimePoint limit) {
  for (bool first = true;; first = false) {
    Section section(lock_);
    if (closed_) return Outcome::kClosed;
    const TimePoint due = std::min(deadline_, limit);
    if (due != TimePoint::max() && !bell_->FarOff(due)) {
      const TimePoint now = bell_->Now();
      if (now >= deadline_) return first ? Outcome::kExpired : Outcome::kTimedOut;
      if (now >= limit) return Outcome::kReady;
    }
    if (std::exchange(signalled_, false) || !park) return Outcome::kReady;
    if (due < rings_at_) {
      rings_at_ = due;
      bell_used_ = true;
      section.Unlock();
      bell_->Set(section.thread(), due);
    } else {
      waiter_ = section.self();
      section.UnlockAndPark(reason_);
    }
  }
}

void Readiness::Signal() {
  Section section(lock_);
  signalled_ = true;
  section.UnlockAndWake(std::exchange(waiter_, nullptr));
}

void Readiness::Signal(Thread& thread, WakeList& woken) {
  const Guard guard(thread.bias, lock_);
  signalled_ = true;
  if (waiter_ != nullptr) woken.Add(std::exchange(waiter_, nullptr));
}

bool Readiness::SetDeadline(TimePoint deadline) {
  Section section(lock_);
  if (closed_) return false;
  deadline_ = deadline == TimePoint{} ? TimePoint::max() : deadline;
  if (real() && InBubble()) deadline_ = ToRealTime(deadline_);
  if (deadline_ < rings_at_) section.UnlockAndWake(std::exchange(waiter_, nullptr));
  return true;
}

void Readiness::Close() {
  Section section(lock_);
  closed_ = true;
  const bool ringing = rings_at_ != TimePoint::max();
  section.UnlockAndWake(std::exchange(waiter_, nullptr));
  // A waiter may be about to set it again. That rings for nobody, or is cancelled with this use.
  if (ringing) bell_->Cancel(section.thread());
}

int Readiness::ErrorOf(Outcome outcome) {
  if (outcome == Outcome::kReady) return 0;
  return outcome == Outcome::kClosed ? kClosedError : kDeadlineError;
}

void Readiness::Ring(Alarm& alarm, Thread& thread, TimePoint /*now*/, WakeList& woken) {
  Readiness& self = static_cast<Bell&>(alarm).owner;
  const Guard guard(thread.bias, self.lock_);
  self.rings_at_ = TimePoint::max();
  if (self.waiter_ != nullptr) woken.Add(std::exchange(self.waiter_, nullptr));
}

// Called between uses, when nobody can be setting bell_used_.
void Readiness::CancelAlarm() {
  if (!bell_used_) return;
  const Entry entry;
  bell_->Cancel(entry.thread());
}

}  // namespace goro::detail
