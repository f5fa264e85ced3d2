// Goroutines that work on one task, and fail together.
#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "goro/context.hpp"
#include "goro/detail/wait_queue.hpp"
#include "goro/go.hpp"

namespace goro {

// A callable that returns an absl::Status, or nothing.
template <class F>
concept Fallible =
    Spawnable<F> && (std::is_void_v<std::invoke_result_t<std::decay_t<F>>> ||
                     std::convertible_to<std::invoke_result_t<std::decay_t<F>>, absl::Status>);

// A WaitGroup that keeps the first failure, and cancels a context when there is one. A goroutine's
// writes are visible after Wait. Declare the group after whatever its goroutines refer to, since
// its destructor waits for them.
class ErrGroup {
 public:
  ErrGroup() : ErrGroup(Background()) {}
  explicit ErrGroup(const goro::Context& parent) : scope_(WithCancel(parent)) {}
  ErrGroup(const ErrGroup&) = delete;
  ErrGroup& operator=(const ErrGroup&) = delete;
  // Cancels Context(), and parks until every goroutine has ended. Only Wait reports a failure.
  ~ErrGroup();

  // A child of the parent. The first failure cancels it and is its Cause. So does the end of Wait.
  [[nodiscard]] const goro::Context& Context() const { return scope_.ctx; }

  // Lets at most `n` goroutines be active; a negative `n` lifts the limit. Throws Panic if it would
  // replace one limit by another while any are active.
  void SetLimit(int64_t n);

  // Runs f() as a goroutine, parking first while the group is at its limit. Its copy of `f` is
  // destroyed before it is counted as done.
  template <Fallible F>
  void Go(F&& f, detail::Where where = detail::Where::current()) {
    Admit(/*wait=*/true);
    Start(std::forward<F>(f), where);
  }

  // As Go, but at the limit it returns false and leaves `f` untouched.
  template <Fallible F>
  bool TryGo(F&& f, detail::Where where = detail::Where::current()) {
    if (!Admit(/*wait=*/false)) return false;
    Start(std::forward<F>(f), where);
    return true;
  }

  // Parks until every goroutine has ended. If any threw, it rethrows the first exception; otherwise
  // it returns the first error, or OK. A later Wait reports the same failure.
  [[nodiscard]] absl::Status Wait();

 private:
  template <class F>
  struct Task {
    template <class Given>
    Task(ErrGroup* owner, Given&& given)
        : group(owner), function(std::in_place, std::forward<Given>(given)) {}

    void operator()() && {
      try {
        if constexpr (std::is_void_v<std::invoke_result_t<F>>) {
          (*std::move(function))();
        } else if (const absl::Status status = (*std::move(function))(); !status.ok()) {
          group->Fail(status, nullptr);
        }
      } catch (...) {
        group->FailWithCurrentException();
      }
      function.reset();
      group->Retire();
    }

    ErrGroup* group;
    std::optional<F> function;
  };

  template <class F>
  void Start(F&& f, detail::Where where) {
    try {
      detail::Launch<Task<std::decay_t<F>>>(nullptr, where, this, std::forward<F>(f));
    } catch (...) {
      Retire();
      throw;
    }
  }

  bool Admit(bool wait);
  void Retire();
  void Fail(const absl::Status& error, std::exception_ptr exception);
  void FailWithCurrentException();
  void AwaitIdle();
  [[nodiscard]] bool HasRoomLocked() const { return limit_ < 0 || active_ < limit_; }
  void AdmitWaitingLocked(detail::WakeList& woken);

  const CancelContext scope_;
  detail::BiasedLock lock_;
  // The rest is under lock_.
  int64_t active_ = 0;
  int64_t limit_ = -1;
  detail::WaitQueue<> starters_;  // In Go, at the limit.
  detail::WaitQueue<> waiters_;
  absl::Status error_;
  std::exception_ptr exception_;
};

}  // namespace goro
