// How one thread sleeps until another wakes it. Model: NoteModel.
#pragma once

#include "goro/detail/atomic.hpp"
#include "system.hpp"

namespace goro::detail {

// One thread waits. Each Wait that returns true consumes a Post, which may come first.
class Note {
 public:
  void Post() {
    // Pairs with the acquire in Wait.
    if (state_.exchange(kPosted, kRelease) == kSleeping) FutexWake(state_);
  }

  // Returns false if `deadline` passed first.
  bool Wait(Nanos deadline = kNever) {
    uint32_t seen = kEmpty;
    if (state_.compare_exchange_strong(seen, kSleeping, kRelaxed)) {
      while (state_.load(kRelaxed) == kSleeping) {
        if (FutexWait(state_, kSleeping, deadline)) continue;
        seen = kSleeping;
        if (state_.compare_exchange_strong(seen, kEmpty, kRelaxed)) return false;
      }
    }
    state_.exchange(kEmpty, kAcquire);
    return true;
  }

  [[nodiscard]] bool posted() const { return state_.load(kRelaxed) == kPosted; }

 private:
  enum : uint32_t { kEmpty, kSleeping, kPosted };

  Atomic<uint32_t> state_{kEmpty};
};

}  // namespace goro::detail
