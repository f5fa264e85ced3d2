// The lock under every channel, queue and timer: a spin lock that costs no locked instruction
// while one thread alone uses it.
//
// A thread has a token. A lock that carries the token is biased to that thread, which takes it by
// raising a flag of its own and comparing the two. Every other thread takes the spin word, and then
// revokes the bias: it changes the owner's token, issues a heavy fence, and waits for the flag to
// fall. That ends all the owner's biases at once, and the owner grants itself no more for its next
// kHoldOff acquisitions, which bounds the cost of revoking to about a hundredth of the work done.
//
// Rejected: a flag in the lock (a former owner can overwrite the present one's), and revoking lock
// by lock (moving a chain of 1,000 goroutines would cost 1,000 fences).
//
// The rule: a thread that holds a lock by bias waits for no other BiasedLock, since a revoker may
// be waiting for it. To nest, take the outer ones with LockPlain.
//
// Model: BiasedLockModel.
#pragma once

#include <cstdint>

#include "goro/detail/atomic.hpp"

namespace goro::detail {

// One thread's side of every BiasedLock. It must outlive them all.
class BiasOwner {
 public:
  static constexpr uint32_t kHoldOff = 1U << 15;

  // Tokens are `identity`, which no other owner has, plus multiples of 2^20.
  explicit BiasOwner(uint32_t identity, uint32_t hold_off = kHoldOff)
      : token_(kEpoch + identity), wait_to_grant_(hold_off / 64), hold_off_(hold_off) {}

  // Between Begin and End, the thread holds every lock for which BiasedTo is true.
  void Begin() {
    busy_.store(true, kRelaxed);
    CompilerFence();  // Pairs with the HeavyFence in Revoke.
  }
  void End() { busy_.store(false, kRelease); }  // Pairs with the acquire load in Revoke.

  // For the thread's own signal handler.
  [[nodiscard]] bool busy() const { return busy_.load(kRelaxed); }

  // Roughly the nanoseconds that sharing locks with other threads has cost this one so far.
  [[nodiscard]] int64_t SharingCost() const { return backoff_.lost() + moves_ * kMoveCost; }

  // Ends this owner's biases, and holds off new ones. Only the owner calls it, holding no lock.
  void Renounce() { Revoke(token_.load(kRelaxed), /*by_owner=*/true); }

 private:
  friend class BiasedLock;
  static constexpr uint64_t kEpoch = 1U << 20;
  static constexpr int64_t kMoveCost = 150;  // The lock's cache line, and one that it guards.

  // Returns once this owner holds no lock by `token`, and never will again.
  [[gnu::noinline]] void Revoke(uint64_t token, bool by_owner = false) {
    // Later revokers of one token must wait for the first. Release and acquire pass on what it saw.
    for (uint32_t attempt = 0; revoking_.exchange(true, kAcquire); ++attempt) Relax(attempt);
    if (token_.load(kRelaxed) == token) {
      token_.store(token + kEpoch, kRelaxed);
      if (!by_owner) HeavyFence();
      for (uint32_t attempt = 0; busy_.load(kAcquire); ++attempt) Relax(attempt);
    }
    revoking_.store(false, kRelease);
  }

  // Counts one plain acquisition. Returns the token to bias the lock with, or 0.
  uint64_t Grant() {
    const uint64_t token = token_.load(kRelaxed);
    if (token != granted_token_) [[unlikely]] {
      if (granted_token_ != 0) wait_to_grant_ = hold_off_;
      granted_token_ = token;
    }
    if (wait_to_grant_ == 0) return asymmetric_fences ? token : 0;
    --wait_to_grant_;
    return 0;
  }

  Atomic<bool> busy_{false};      // Written by the owner.
  Atomic<bool> revoking_{false};  // A spin lock among revokers.
  Atomic<uint64_t> token_;        // Written under revoking_.
  // The rest is the owner's.
  uint64_t granted_token_ = 0;
  uint32_t wait_to_grant_;
  uint32_t hold_off_;
  int64_t moves_ = 0;  // Acquisitions of a lock that another thread had last.
  Backoff backoff_;
};

class BiasedLock {
 public:
  // Meaningful between self.Begin() and self.End().
  [[nodiscard]] bool BiasedTo(const BiasOwner& self) const {
    return token_.load(kRelaxed) == self.token_.load(kRelaxed);
  }

  // Whether it is neither held nor biased. If so, no holder's writes are still on their way.
  [[nodiscard]] bool Unclaimed() const {
    return !locked_.load(kSeqCst) && token_.load(kRelaxed) == 0;
  }

  // Takes the lock if it is biased to `self`. Release it with self.End().
  [[nodiscard]] bool TryLockBiased(BiasOwner& self) const {
    self.Begin();
    if (BiasedTo(self)) [[likely]]
      return true;
    self.End();
    return false;
  }

  [[gnu::noinline]] void LockPlain(BiasOwner& self) {
    // Pairs with the release store in UnlockPlain.
    if (locked_.exchange(true, kAcquire)) [[unlikely]]
      Contend(self);
    const uint64_t token = token_.load(kRelaxed);
    if (owner_ != &self) {
      if (token != 0) owner_->Revoke(token);
      if (owner_ != nullptr) ++self.moves_;
      owner_ = &self;
    }
    token_.store(self.Grant(), kRelaxed);
    uses_.store(uses_.load(kRelaxed) + 1, kRelaxed);
  }

  // The store is the last touch: whoever takes the lock next may destroy it.
  void UnlockPlain() { locked_.store(false, kRelease); }

 private:
  [[gnu::noinline]] void Contend(BiasOwner& self) {
    uint32_t attempt = 0;
    do {
      self.backoff_.Wait(attempt++, uses_);
    } while (locked_.load(kRelaxed) || locked_.exchange(true, kAcquire));
  }

  Atomic<uint64_t> token_{0};   // Written under locked_.
  BiasOwner* owner_ = nullptr;  // Under locked_: whose token that is.
  Atomic<bool> locked_{false};
  Atomic<uint32_t> uses_{0};  // Written under locked_; a hint for those who wait.
};

// Holds a BiasedLock for a scope.
class Guard {
 public:
  // Selects the constructor whose holder may take further locks.
  struct Outer {};

  [[gnu::always_inline]] Guard(BiasOwner& self, BiasedLock& lock) : self_(self), lock_(lock) {
    if (!lock.TryLockBiased(self)) [[unlikely]]
      LockPlain();
  }
  Guard(BiasOwner& self, BiasedLock& lock, Outer /*unused*/) : self_(self), lock_(lock) {
    LockPlain();
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  [[gnu::always_inline]] ~Guard() { Unlock(); }

  // Releases the lock early. Does nothing the second time.
  [[gnu::always_inline]] void Unlock() {
    if (held_ == Held::kBiased) [[likely]] {
      self_.End();
    } else if (held_ == Held::kPlain) {
      lock_.UnlockPlain();
    }
    held_ = Held::kNo;
  }

 private:
  enum class Held : uint8_t { kNo, kBiased, kPlain };

  [[gnu::always_inline]] void LockPlain() {
    lock_.LockPlain(self_);
    held_ = Held::kPlain;
  }

  BiasOwner& self_;
  BiasedLock& lock_;
  Held held_ = Held::kBiased;
};

}  // namespace goro::detail
