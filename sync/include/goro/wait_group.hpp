// Waiting for a set of goroutines to finish.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "goro/detail/wait_queue.hpp"
#include "goro/go.hpp"

namespace goro {

// A counter that can be waited on until it is zero. Writes made before a Done are visible after the
// Wait that it ends. It may be used again, or destroyed, as soon as Wait returns.
class WaitGroup {
 public:
  constexpr WaitGroup() = default;
  WaitGroup(const WaitGroup&) = delete;
  WaitGroup& operator=(const WaitGroup&) = delete;
  ~WaitGroup() = default;

  // Adds `delta`, which may be negative. Throws Panic, and changes nothing, if the counter would
  // fall below zero or overflow.
  void Add(int64_t delta) {
    {
      detail::Section section(lock_, detail::Section::Unordered{});
      if (delta < 0) detail::race::Release(&lock_);
      int64_t sum = 0;
      if (!__builtin_add_overflow(count_, delta, &sum) && sum >= 0) [[likely]] {
        count_ = sum;
        if (delta > 0) bubbled_ = section.thread().bubble != nullptr;
        if (sum == 0) {
          detail::WakeList woken;
          waiters_.MoveAllTo(woken);
          section.UnlockAndWake(woken);
        }
        return;
      }
    }
    Refuse(delta);
  }

  void Done() { Add(-1); }

  // Parks until the counter is zero.
  void Wait();

  // Runs f() as a goroutine that the group counts. Its copy of `f` is destroyed before it is
  // counted as done. An exception that leaves `f` is fatal.
  template <Spawnable F>
  void Go(F&& f, detail::Where where = detail::Where::current()) {
    Add(1);
    try {
      detail::Launch<Task<std::decay_t<F>>>(nullptr, where, this, std::forward<F>(f));
    } catch (...) {
      Done();
      throw;
    }
  }

 private:
  template <class F>
  struct Task {
    template <class Given>
    Task(WaitGroup* owner, Given&& given)
        : group(owner), function(std::in_place, std::forward<Given>(given)) {}

    void operator()() && {
      (void)(*std::move(function))();
      function.reset();
      group->Done();
    }

    WaitGroup* group;
    std::optional<F> function;
  };

  [[noreturn]] static void Refuse(int64_t delta);

  detail::BiasedLock lock_;
  int64_t count_ = 0;            // Under lock_.
  bool bubbled_ = false;         // Under lock_: the last increase was made under synctest.
  detail::WaitQueue<> waiters_;  // Under lock_.
};

}  // namespace goro
