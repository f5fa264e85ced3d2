// The state of a Mutex or RWMutex, and the cheapest way to change it.
//
// While one thread at a time uses the lock, the word changes under a biased lock, which costs no
// locked instruction. Once it has passed quickly among threads it is shared, for good, and changes
// by one atomic instruction. The biased lock would be twice as slow as that there, and each visit
// from another thread would revoke the biases of all the owner's channels.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "goro/detail/park.hpp"

namespace goro::detail {

// ThreadSanitizer sees no change of a word, so that readers do not seem to order each other. A lock
// states its edges with these: after it is taken, and before it is released.
inline void NoteAcquire(const void* address) {
  if constexpr (kThreadSanitizer) {
    const Entry entry;
    race::Acquire(address);
  }
}
inline void NoteRelease(const void* address) {
  if constexpr (kThreadSanitizer) {
    const Entry entry;
    race::Release(address);
  }
}

// Every change both acquires and releases. Swap and Add touch nothing once another thread can act
// on their change, which may be by destroying the word.
class LockWord {
 public:
  // Call these two outside the runtime. Add returns the old value.
  [[nodiscard, gnu::always_inline]] bool Swap(uint64_t expected, uint64_t desired) {
    if (shared()) return word_.compare_exchange_strong(expected, desired, kAcqRel, kRelaxed);
    BiasOwner* self = TryLockPrivate();
    if (self == nullptr) [[unlikely]]
      return SwapUnbiased(expected, desired);
    const bool swapped = PlainSwap(expected, desired);
    self->End();
    return swapped;
  }

  [[gnu::always_inline]] uint64_t Add(uint64_t delta) {
    if (shared()) return word_.fetch_add(delta, kAcqRel);
    BiasOwner* self = TryLockPrivate();
    if (self == nullptr) [[unlikely]]
      return AddUnbiased(delta);
    const uint64_t old = PlainAdd(delta);
    self->End();
    return old;
  }

  [[nodiscard]] uint64_t Peek() const { return word_.load(kRelaxed); }

  // Pairs with the release store in StaysPrivate. ThreadSanitizer must not see the load, which in
  // an unlock follows NoteRelease.
  [[nodiscard]] bool shared() const { return !kThreadSanitizer && shared_.load(kAcquire); }

  // Slow paths hold lock(), which also guards their queues, and change word() atomically.
  [[nodiscard]] BiasedLock& lock() { return lock_; }
  [[nodiscard]] std::atomic<uint64_t>& word() { return word_; }

 private:
  // It touches no P, so it need not enter the runtime unless there is a notice to answer. Returns
  // whom to End, or null. A bias also shows that shared() is as this thread last saw it.
  [[gnu::always_inline]] BiasOwner* TryLockPrivate() const {
    Thread* thread = CurrentThread();
    if (kThreadSanitizer || thread == nullptr || thread->lease.Has(~0U)) [[unlikely]]
      return nullptr;
    thread->bias.Begin();
    if (lock_.BiasedTo(thread->bias)) [[likely]]
      return &thread->bias;
    thread->bias.End();
    return nullptr;
  }

  // These three need the lock.
  [[gnu::always_inline]] bool PlainSwap(uint64_t expected, uint64_t desired) {
    if (Peek() != expected) [[unlikely]] {
      return false;
    }
    word_.store(desired, kRelaxed);
    return true;
  }
  [[gnu::always_inline]] uint64_t PlainAdd(uint64_t delta) {
    const uint64_t old = Peek();
    word_.store(old + delta, kRelaxed);
    return old;
  }
  bool StaysPrivate(const Thread& visitor);

  bool SwapUnbiased(uint64_t expected, uint64_t desired);
  uint64_t AddUnbiased(uint64_t delta);

  std::atomic<uint64_t> word_{0};
  BiasedLock lock_;
  // These are written under lock_.
  const Thread* last_visitor_ = nullptr;
  std::chrono::steady_clock::time_point last_move_;
  uint16_t changes_ = 0;  // Since then, without a bias.
  uint8_t quick_moves_ = 0;
  std::atomic<bool> shared_{false};
};

}  // namespace goro::detail
