// A condition variable for goroutines.
#pragma once

#include <concepts>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "goro/detail/gate.hpp"
#include "goro/detail/wait_queue.hpp"

namespace goro {
namespace detail {

template <class L>
concept StandardLockable = requires(L& lockable) {
  lockable.lock();
  lockable.unlock();
};

}  // namespace detail

// Anything with lock() and unlock(), or with Lock() and Unlock().
template <class L>
concept Locker = detail::StandardLockable<L> || requires(L& lockable) {
  lockable.Lock();
  lockable.Unlock();
};

// A place to wait for a change to the state that a lock guards. Waiters are woken in order of
// arrival, and only by Signal or Broadcast. It may be destroyed once every waiter has been woken,
// even if some have yet to return.
class Cond {
 public:
  // `locker` must outlive every Wait. Its methods must not throw.
  template <Locker L>
  constexpr explicit Cond(L& locker) : locker_(std::addressof(locker)), set_locked_(SetLocked<L>) {}
  template <Locker L>
  constexpr explicit Cond(L* locker) : Cond(*locker) {}
  Cond(const Cond&) = delete;
  Cond& operator=(const Cond&) = delete;
  ~Cond() = default;

  // Releases the lock, which the caller holds, parks until woken, and takes the lock again. Another
  // goroutine may take it first, so test the condition in a loop.
  void Wait() {
    void* const locker = locker_;
    const auto set_locked = set_locked_;
    Sleeper sleeper;
    {
      const detail::Section section(lock_);
      sleepers_.PushBack(sleeper);
    }
    set_locked(locker, false);
    sleeper.gate.Wait(detail::WaitReason::kCond);
    set_locked(locker, true);
  }

  // That loop: returns once ready() is true.
  template <std::predicate Predicate>
  void Wait(Predicate ready) {
    while (!ready()) Wait();
  }

  // Wakes the longest waiter, if there is one. The caller need not hold the lock.
  void Signal() {
    Sleeper* sleeper = nullptr;
    {
      const detail::Section section(lock_);
      sleeper = sleepers_.PopFront();
    }
    if (sleeper != nullptr) sleeper->gate.Open();
  }

  // Wakes every waiter. The caller need not hold the lock.
  void Broadcast();

 private:
  struct Sleeper : detail::Waiter {
    detail::Gate gate;
  };

  template <class L>
  static void SetLocked(void* address, bool locked) noexcept ABSL_NO_THREAD_SAFETY_ANALYSIS {
    L& locker = *static_cast<L*>(address);
    if constexpr (detail::StandardLockable<L>) {
      locked ? (void)locker.lock() : (void)locker.unlock();
    } else {
      locked ? (void)locker.Lock() : (void)locker.Unlock();
    }
  }

  void* const locker_;
  void (*const set_locked_)(void* locker, bool locked) noexcept;
  detail::BiasedLock lock_;
  detail::WaitQueue<Sleeper> sleepers_;  // Under lock_.
};

}  // namespace goro
