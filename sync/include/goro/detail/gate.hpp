// A one-time wake-up that lives with its waiter.
#pragma once

#include "goro/detail/park.hpp"

namespace goro::detail {

// One goroutine waits, and one opens it, in either order. A primitive queues a gate when its waiter
// has work to do between queueing and parking. The waiter then need not touch the primitive again,
// which another waiter may have destroyed by that time.
class Gate {
 public:
  [[gnu::always_inline]] void Wait(WaitReason reason) {
    Section section(lock_);
    if (open_) return;
    waiter_ = section.self();
    section.UnlockAndPark(reason);
  }

  // The gate may be gone by the time this returns.
  void Open() {
    Section section(lock_);
    open_ = true;
    section.UnlockAndWake(waiter_);
  }

 private:
  BiasedLock lock_;
  bool open_ = false;            // Under lock_.
  Goroutine* waiter_ = nullptr;  // Under lock_.
};

}  // namespace goro::detail
