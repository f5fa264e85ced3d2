// Locks that park the goroutine and not its thread.
#pragma once

#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "goro/detail/turnstile.hpp"
#include "goro/panic.hpp"

namespace goro {

// An exclusive lock. It may be held across a park, and unlocked by another goroutine. It is not
// recursive. Writes made before Unlock are visible after the next Lock. A running goroutine may
// overtake parked ones, but once one has waited for a millisecond they are served in order. The
// last user may destroy it at once, even if an earlier Unlock has yet to return.
class ABSL_LOCKABLE Mutex {
 public:
  constexpr Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;
  ~Mutex() = default;

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (!TryLock()) [[unlikely]]
      turnstile_.Enter(lock_, detail::WaitReason::kMutex);
  }

  // Never parks.
  [[nodiscard]] bool TryLock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    const detail::Section section(lock_);
    return turnstile_.TryEnter();
  }

  // It is a fatal error if the mutex is not locked.
  void Unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    {
      detail::Section section(lock_);
      if (turnstile_.taken()) [[likely]]
        return section.UnlockAndWake(turnstile_.Leave());
    }
    detail::Fatal("sync: unlock of unlocked mutex");
  }

  // For std::scoped_lock and its kin.
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { Lock(); }
  [[nodiscard]] bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return TryLock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { Unlock(); }

 private:
  detail::BiasedLock lock_;
  detail::Turnstile turnstile_;  // Under lock_.
};

// A lock for many readers or one writer, otherwise like Mutex. A waiting writer holds back new
// readers, so a goroutine must not take the read lock twice. The readers that waited for one writer
// go before the next.
class ABSL_LOCKABLE RWMutex {
 public:
  // The read side as a lockable of its own.
  class ReadLocker {
   public:
    constexpr explicit ReadLocker(RWMutex& mutex) : mutex_(&mutex) {}
    void Lock() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_->RLock(); }
    void Unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_->RUnlock(); }

   private:
    RWMutex* mutex_;
  };

  constexpr RWMutex() = default;
  RWMutex(const RWMutex&) = delete;
  RWMutex& operator=(const RWMutex&) = delete;
  ~RWMutex() = default;

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (!TryLock()) [[unlikely]]
      AwaitWrite();
  }

  [[nodiscard]] bool TryLock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    const detail::Section section(lock_);
    if (readers_ != 0 || !writers_.TryEnter()) return false;
    detail::race::Acquire(&readers_);
    writing_ = true;
    return true;
  }

  // It is a fatal error if the mutex is not locked for writing.
  void Unlock() ABSL_UNLOCK_FUNCTION();

  void RLock() ABSL_SHARED_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (!TryRLock()) [[unlikely]]
      AwaitRead();
  }

  // Fails if a writer holds the lock or is waiting for its readers.
  [[nodiscard]] bool TryRLock() ABSL_SHARED_TRYLOCK_FUNCTION(true) {
    const detail::Section section(lock_, detail::Section::Unordered{});
    if (writing_) return false;
    detail::race::Acquire(&lock_);  // Readers follow writers, but not each other.
    ++readers_;
    return true;
  }

  // It is a fatal error if the mutex is not locked for reading.
  void RUnlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    {
      detail::Section section(lock_, detail::Section::Unordered{});
      if (readers_ != 0) [[likely]] {
        detail::race::Release(&readers_);
        --readers_;
        if (writing_ && readers_ == 0) [[unlikely]]
          section.UnlockAndWake(draining_writer_);
        return;
      }
    }
    detail::Fatal("sync: RUnlock of unlocked RWMutex");
  }

  // For a Cond whose waiters hold the read lock.
  [[nodiscard]] ReadLocker& RLocker() { return read_locker_; }

  // For std::scoped_lock, std::shared_lock and their kin.
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { Lock(); }
  [[nodiscard]] bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return TryLock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { Unlock(); }
  void lock_shared() ABSL_SHARED_LOCK_FUNCTION() { RLock(); }
  [[nodiscard]] bool try_lock_shared() ABSL_SHARED_TRYLOCK_FUNCTION(true) { return TryRLock(); }
  void unlock_shared() ABSL_UNLOCK_FUNCTION() { RUnlock(); }

 private:
  void AwaitWrite();
  void AwaitRead();
  // For the writer that has passed the turnstile: shuts new readers out, and waits for the rest.
  void DrainReaders(detail::Section& section);

  ReadLocker read_locker_{*this};
  detail::BiasedLock lock_;
  // The rest is under lock_.
  detail::Turnstile writers_;
  int64_t readers_ = 0;   // Those that hold the lock.
  bool writing_ = false;  // A writer holds the lock, or will when readers_ is zero.
  detail::Goroutine* draining_writer_ = nullptr;  // That writer, while readers_ is not zero.
  detail::WaitQueue<> waiting_readers_;
};

}  // namespace goro
