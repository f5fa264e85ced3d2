// The slow paths of Mutex and RWMutex.
#include "goro/mutex.hpp"

#include <chrono>

#include "goro/time.hpp"

namespace goro {
namespace detail {
namespace {

constexpr std::chrono::milliseconds kPatience{1};

}  // namespace

void Turnstile::Enter(BiasedLock& lock, WaitReason reason) {
  const TimePoint arrival = Now();
  Entrant entrant{};
  for (bool woken = false;; woken = true) {
    const bool starving = woken && Now() - arrival >= kPatience;
    Section section(lock);
    if (entrant.admitted) {
      if (!starving) strict_ = false;
      return;
    }
    if (woken) competing_ = false;
    if (TryEnter()) return;
    entrant.goroutine = section.self();
    if (woken) {
      strict_ = starving;
      waiters_.PushFront(entrant);
    } else {
      waiters_.PushBack(entrant);
    }
    section.UnlockAndPark(reason);
  }
}

Goroutine* Turnstile::ChooseSuccessor() {
  Entrant& first = *waiters_.PopFront();
  if (strict_) {
    first.admitted = true;
    strict_ = !waiters_.empty();
  } else {
    taken_ = false;
    competing_ = true;
  }
  return first.goroutine;
}

}  // namespace detail

void RWMutex::AwaitWrite() {
  {
    detail::Section section(lock_);
    if (writers_.TryEnter()) return DrainReaders(section);
  }
  writers_.Enter(lock_, detail::WaitReason::kRWMutexWrite);
  detail::Section section(lock_);
  DrainReaders(section);
}

void RWMutex::DrainReaders(detail::Section& section) {
  writing_ = true;
  if (readers_ != 0) {
    draining_writer_ = section.self();
    section.UnlockAndPark(detail::WaitReason::kRWMutexWrite);
  }
  detail::race::Acquire(&readers_);
}

void RWMutex::AwaitRead() {
  detail::Section section(lock_, detail::Section::Unordered{});
  if (!writing_) {
    detail::race::Acquire(&lock_);
    ++readers_;
    return;
  }
  detail::Waiter waiter{section.self(), nullptr, nullptr};
  waiting_readers_.PushBack(waiter);
  section.UnlockAndPark(detail::WaitReason::kRWMutexRead);
}

void RWMutex::Unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  {
    detail::Section section(lock_);
    if (writing_ && readers_ == 0) [[likely]] {
      writing_ = false;
      detail::WakeList woken;
      while (const detail::Waiter* reader = waiting_readers_.PopFront()) {
        ++readers_;
        woken.Add(reader->goroutine);
      }
      if (detail::Goroutine* writer = writers_.Leave()) woken.Add(writer);
      return section.UnlockAndWake(woken);
    }
  }
  detail::Fatal("sync: Unlock of unlocked RWMutex");
}

}  // namespace goro
