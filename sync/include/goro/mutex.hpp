// Locks that park the goroutine and not its thread.
#pragma once

#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "goro/detail/turnstile.hpp"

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

  [[gnu::always_inline]] void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (!turnstile_.Swap(0, detail::Turnstile::kTaken)) [[unlikely]]
      turnstile_.Enter(detail::WaitReason::kMutex);
    detail::NoteAcquire(&turnstile_);
  }

  // Never parks.
  [[nodiscard, gnu::always_inline]] bool TryLock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    if (!turnstile_.Swap(0, detail::Turnstile::kTaken)) return false;
    detail::NoteAcquire(&turnstile_);
    return true;
  }

  // It is a fatal error if the mutex is not locked.
  [[gnu::always_inline]] void Unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    detail::NoteRelease(&turnstile_);
    if (!turnstile_.Swap(detail::Turnstile::kTaken, 0)) [[unlikely]]
      UnlockAndWake();
  }

  // For std::scoped_lock and its kin.
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { Lock(); }
  [[nodiscard]] bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) { return TryLock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { Unlock(); }

 private:
  void UnlockAndWake();

  detail::Turnstile turnstile_;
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
    if (!state_.Swap(0, kWriterAlone)) [[unlikely]]
      AwaitWrite();
    NoteWriting();
  }

  [[nodiscard]] bool TryLock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    if (!state_.Swap(0, kWriterAlone)) return false;
    NoteWriting();
    return true;
  }

  // It is a fatal error if the mutex is not locked for writing.
  void Unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    detail::NoteRelease(&state_);
    if (!state_.Swap(kWriterAlone, 0)) [[unlikely]]
      UnlockAndWake();
  }

  [[gnu::always_inline]] void RLock() ABSL_SHARED_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if ((state_.Add(kReader) & kWriting) != 0) [[unlikely]]
      AwaitRead();
    detail::NoteAcquire(&state_);
  }

  // Fails if a writer holds the lock or is waiting for its readers.
  [[nodiscard]] bool TryRLock() ABSL_SHARED_TRYLOCK_FUNCTION(true);

  // It is a fatal error if the mutex is not locked for reading.
  [[gnu::always_inline]] void RUnlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    detail::NoteRelease(&departing_);
    const uint64_t old = state_.Add(-kReader);
    if ((old & kWriting) != 0 || old < kReader) [[unlikely]]
      Depart();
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
  // The word's bits above the turnstile's. A writer that has passed the turnstile sets kWriting,
  // and then waits for the readers that were counted before it. Later ones count themselves, and
  // wait.
  static constexpr uint64_t kWriting = 4;
  static constexpr uint64_t kReader = 8;
  static constexpr uint64_t kWriterAlone = detail::Turnstile::kTaken | kWriting;

  // A writer follows earlier writers and readers. A reader follows only writers.
  void NoteWriting() {
    detail::NoteAcquire(&state_);
    detail::NoteAcquire(&departing_);
  }

  // Each of these has a waiter, who keeps the mutex from being destroyed under it.
  void AwaitWrite();
  void AwaitRead();
  void UnlockAndWake();
  void Depart();

  detail::Turnstile state_;
  // These are under state_'s lock.
  uint64_t departing_ = 0;               // The readers that the writer is waiting for.
  detail::Goroutine* writer_ = nullptr;  // That writer.
  detail::WaitQueue<> waiting_readers_;
  uint64_t passes_ = 0;  // For readers that were let in before they could queue.
  ReadLocker read_locker_{*this};
};

}  // namespace goro
