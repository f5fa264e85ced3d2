// The slow paths of Mutex and RWMutex.
#include "goro/mutex.hpp"

#include <cstdint>

#include "goro/panic.hpp"

namespace goro {

void Mutex::UnlockAndWake() {
  {
    detail::Section section(turnstile_.lock());
    if ((turnstile_.Peek() & detail::Turnstile::kTaken) != 0) {
      return section.UnlockAndWake(turnstile_.LeaveLocked());
    }
  }
  detail::Fatal("sync: unlock of unlocked mutex");
}

void RWMutex::AwaitWrite() {
  state_.Enter(detail::WaitReason::kRWMutexWrite);
  detail::Section section(state_.lock());
  departing_ = state_.word().fetch_add(kWriting, detail::kAcqRel) / kReader;
  if (departing_ == 0) return;
  writer_ = section.self();
  section.UnlockAndPark(detail::WaitReason::kRWMutexWrite);
}

void RWMutex::UnlockAndWake() {
  {
    detail::Section section(state_.lock());
    if ((state_.Peek() & kWriting) != 0 && departing_ == 0) {
      passes_ += state_.word().fetch_sub(kWriting, detail::kAcqRel) / kReader;
      detail::WakeList woken;
      while (const detail::Waiter* reader = waiting_readers_.PopFront()) {
        --passes_;
        woken.Add(reader->goroutine);
      }
      if (detail::Goroutine* writer = state_.LeaveLocked()) woken.Add(writer);
      return section.UnlockAndWake(woken);
    }
  }
  detail::Fatal("sync: Unlock of unlocked RWMutex");
}

bool RWMutex::TryRLock() {
  while (true) {
    const uint64_t seen = state_.Peek();
    if ((seen & kWriting) != 0) return false;
    if (state_.Swap(seen, seen + kReader)) break;
  }
  detail::NoteAcquire(&state_);
  return true;
}

void RWMutex::AwaitRead() {
  detail::Section section(state_.lock(), detail::Section::Unordered{});
  if (passes_ != 0) {
    --passes_;
    return;
  }
  detail::Waiter waiter{section.self(), nullptr, nullptr};
  waiting_readers_.PushBack(waiter);
  section.UnlockAndPark(detail::WaitReason::kRWMutexRead);
}

void RWMutex::Depart() {
  {
    detail::Section section(state_.lock(), detail::Section::Unordered{});
    if (departing_ != 0) return section.UnlockAndWake(--departing_ == 0 ? writer_ : nullptr);
  }
  detail::Fatal("sync: RUnlock of unlocked RWMutex");
}

}  // namespace goro
