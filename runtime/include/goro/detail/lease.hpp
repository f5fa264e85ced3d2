// The protocol by which the monitor takes a P from a thread that is running its user's code.
//
// A thread touches its P only between Enter and Leave, which are plain stores. The monitor raises
// kClaimed, issues a heavy fence, and looks whether the thread is inside. So either the monitor
// sees the thread inside, or the thread sees the claim; and whichever of them then clears kClaimed
// first owns the P.
//
// Model: LeaseModel.
#pragma once

#include <cstdint>

#include "goro/detail/atomic.hpp"

namespace goro::detail {

class Lease {
 public:
  // Reasons for a thread to take the slow path when it enters the runtime.
  enum Notice : uint32_t {
    kClaimed = 1U << 0,   // The monitor wants the P.
    kTaken = 1U << 1,     // The monitor has it.
    kFenced = 1U << 2,    // There is no membarrier, so entering needs a real fence.
    kPreempt = 1U << 3,   // The goroutine has had its turn.
    kStop = 1U << 4,      // The process is exiting, or a dump is being made.
    kForked = 1U << 5,    // This is the child of a fork.
    kObserved = 1U << 6,  // The goroutine is under synctest, where each entry may reschedule.
  };

  // The thread's side. If Enter returns true, call Settle before touching the P.
  [[nodiscard]] bool Enter() {
    inside_.store(true, kRelaxed);
    CompilerFence();  // Pairs with the HeavyFence in Take.
    return notices_.load(kRelaxed) != 0;
  }
  void Leave() { inside_.store(false, kRelease); }  // Pairs with the acquire load in Take.

  // Answers a claim. Returns true, once, if the P was taken.
  [[nodiscard]] bool Settle() {
    if (Has(kFenced)) FullFence();
    if (!Has(kClaimed | kTaken)) return false;
    return (notices_.fetch_and(~(kClaimed | kTaken), kRelaxed) & kTaken) != 0;
  }

  // The monitor's side. Returns true if the P is now the caller's. `still_held` says whether the
  // thread has the P in question; it is asked at a point when that can no longer change unnoticed.
  template <class Predicate>
  [[nodiscard]] bool Take(Predicate still_held) {
    notices_.fetch_or(kClaimed, kRelaxed);
    HeavyFence();
    const bool possible = !inside_.load(kAcquire) && still_held();
    uint32_t seen = notices_.load(kRelaxed);
    while ((seen & kClaimed) != 0) {
      const uint32_t settled = (seen & ~kClaimed) | (possible ? uint32_t{kTaken} : 0U);
      if (notices_.compare_exchange_strong(seen, settled, kRelaxed)) return possible;
    }
    return false;
  }

  [[nodiscard]] bool inside() const { return inside_.load(kRelaxed); }
  [[nodiscard]] bool Has(uint32_t notices) const {
    return (notices_.load(kRelaxed) & notices) != 0;
  }
  void Raise(Notice notice) { notices_.fetch_or(notice, kRelaxed); }
  void Clear(Notice notice) { notices_.fetch_and(~uint32_t{notice}, kRelaxed); }

 private:
  Atomic<bool> inside_{false};  // Written by the thread, and by its signal handler.
  // In a word of its own, or loading it would wait for the store just before.
  alignas(8) Atomic<uint32_t> notices_{0};
};

}  // namespace goro::detail
