// Who gets an exclusive lock next: the policy that Mutex and RWMutex's writers share.
//
// Normally Leave frees the lock and wakes one waiter to compete for it. A running goroutine usually
// wins, which spares a switch for each turn. A waiter that loses after a millisecond's wait makes
// the lock strict: Leave then passes it straight to the first waiter, and newcomers queue. That
// lasts until the queue is empty, or a waiter is served in less than a millisecond.
#pragma once

#include "goro/detail/wait_queue.hpp"

namespace goro::detail {

// Its owner guards it with a BiasedLock, which all but Enter need held.
class Turnstile {
 public:
  [[nodiscard]] bool taken() const { return taken_; }

  [[nodiscard]] bool TryEnter() {
    if (taken_) return false;
    taken_ = true;
    return true;
  }

  // Parks until the caller has entered. Call it outside the runtime.
  void Enter(BiasedLock& lock, WaitReason reason);

  // Returns the goroutine to wake, or null.
  [[nodiscard]] Goroutine* Leave() {
    if (competing_ || waiters_.empty()) [[likely]] {
      taken_ = false;
      return nullptr;
    }
    return ChooseSuccessor();
  }

 private:
  struct Entrant : Waiter {
    bool admitted;  // The lock was passed to it.
  };

  Goroutine* ChooseSuccessor();

  WaitQueue<Entrant> waiters_;
  bool taken_ = false;
  bool competing_ = false;  // A woken waiter has yet to try, so no other need be woken.
  bool strict_ = false;     // Implies taken_, and not competing_.
};

}  // namespace goro::detail
