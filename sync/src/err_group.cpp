// ErrGroup's bookkeeping.
#include "goro/err_group.hpp"

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "goro/panic.hpp"

namespace goro {

ErrGroup::~ErrGroup() {
  scope_.cancel();
  AwaitIdle();
}

void ErrGroup::SetLimit(int64_t n) {
  int64_t active = 0;
  {
    detail::Section section(lock_);
    active = active_;
    if (n < 0 || limit_ < 0 || active == 0) {
      limit_ = n;
      detail::WakeList woken;
      AdmitWaitingLocked(woken);
      return section.UnlockAndWake(woken);
    }
  }
  throw Panic("errgroup: modify limit while " + std::to_string(active) +
              " goroutines in the group are still active");
}

absl::Status ErrGroup::Wait() {
  AwaitIdle();
  absl::Status error;
  std::exception_ptr exception;
  {
    // Both are empty, so these assignments free nothing.
    const detail::Section section(lock_);
    error = error_;
    exception = exception_;
  }
  scope_.cancel(error);
  if (exception) std::rethrow_exception(exception);
  return error;
}

bool ErrGroup::Admit(bool wait) {
  detail::Section section(lock_);
  if (HasRoomLocked()) {
    ++active_;
    return true;
  }
  if (!wait) return false;
  detail::Waiter waiter{section.self(), nullptr, nullptr};
  starters_.PushBack(waiter);
  section.UnlockAndPark(detail::WaitReason::kSemaphore);
  return true;
}

void ErrGroup::AdmitWaitingLocked(detail::WakeList& woken) {
  while (!starters_.empty() && HasRoomLocked()) {
    ++active_;
    woken.Add(starters_.PopFront()->goroutine);
  }
}

void ErrGroup::Retire() {
  detail::Section section(lock_);
  --active_;
  detail::WakeList woken;
  AdmitWaitingLocked(woken);
  if (active_ == 0) waiters_.MoveAllTo(woken);
  section.UnlockAndWake(woken);
}

void ErrGroup::Fail(const absl::Status& error, std::exception_ptr exception) {
  bool first = false;
  {
    const detail::Section section(lock_);
    first = error_.ok();
    if (first) error_ = error;
    if (!exception_) exception_.swap(exception);
  }
  if (first) scope_.cancel(error);
}

void ErrGroup::FailWithCurrentException() {
  std::string message = "errgroup: a goroutine threw";
  try {
    throw;
  } catch (const std::exception& exception) {
    message.append(": ").append(exception.what());
  } catch (...) {
    message.append(" an unknown exception");
  }
  Fail(absl::UnknownError(message), std::current_exception());
}

void ErrGroup::AwaitIdle() {
  detail::Section section(lock_);
  if (active_ == 0) return;
  detail::Waiter waiter{section.self(), nullptr, nullptr};
  waiters_.PushBack(waiter);
  section.UnlockAndPark(detail::WaitReason::kWaitGroup);
}

}  // namespace goro
