// Who gets an exclusive lock next: the policy that Mutex and RWMutex's writers share.
//
// Normally leaving frees the lock and wakes one waiter to compete for it. A running goroutine
// usually wins, which spares a switch for each turn. A waiter that loses after a millisecond's wait
// makes the lock strict: it then passes straight to the first waiter, and newcomers queue. That
// lasts until the queue is empty, or a waiter is served in less than a millisecond.
#pragma once

#include <cstdint>

#include "goro/detail/lock_word.hpp"
#include "goro/detail/wait_queue.hpp"

namespace goro::detail {

// It uses two bits of the word. Without waiters, entering and leaving are a Swap of kTaken.
class Turnstile : public LockWord {
 public:
  static constexpr uint64_t kTaken = 1;
  // There are waiters and none is awake, so leaving takes LeaveLocked. It changes only under the
  // lock, and implies kTaken.
  static constexpr uint64_t kMustWake = 2;

  // Parks until the caller has entered. Call it outside the runtime.
  void Enter(WaitReason reason);

  // Returns the goroutine to wake, or null.
  [[nodiscard]] Goroutine* LeaveLocked();

 private:
  struct Entrant : Waiter {
    bool admitted;  // The lock was passed to it.
  };

  bool EnterBySpinning();
  // Enters, or else makes sure that the caller will be woken if it queues.
  bool TryEnterLocked();

  // These are under the lock.
  WaitQueue<Entrant> waiters_;
  bool competing_ = false;  // A woken waiter has yet to try, so no other need be woken.
  bool strict_ = false;     // Implies kMustWake.
};

}  // namespace goro::detail
