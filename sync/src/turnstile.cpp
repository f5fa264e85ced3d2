// Waiting for an exclusive lock, and choosing who has it next.
#include "goro/detail/turnstile.hpp"

#include <chrono>
#include <cstdint>

#include "goro/time.hpp"

namespace goro::detail {
namespace {

constexpr std::chrono::milliseconds kPatience{1};
constexpr int kSpins = 5;

}  // namespace

void Turnstile::Enter(WaitReason reason) {
  if (EnterBySpinning()) return;
  const TimePoint arrival = Now();
  Entrant entrant{};
  for (bool woken = false;; woken = true) {
    const bool starving = woken && Now() - arrival >= kPatience;
    Section section(lock());
    if (entrant.admitted) {
      if (!starving) strict_ = false;
      return;
    }
    if (woken) competing_ = false;
    if (TryEnterLocked()) return;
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

// Most sections are short, and parking would idle this P until another stole the goroutine back.
// But where there is a queue, one core gets through it faster than two that pass the lock to and
// fro.
bool Turnstile::EnterBySpinning() {
  if (!shared()) return false;
  for (int spin = 0;; ++spin) {
    const uint64_t seen = Peek();
    if ((seen & kTaken) == 0 && Swap(seen, seen | kTaken)) return true;
    if (spin == kSpins || !waiters_.empty()) return false;
    for (int i = 0; i < 2 << spin; ++i) Relax(0);
  }
}

bool Turnstile::TryEnterLocked() {
  uint64_t seen = Peek();
  while (true) {
    const bool free = (seen & kTaken) == 0;
    const bool must_wake = !competing_ && !(free && waiters_.empty());
    const uint64_t next = seen | kTaken | (must_wake ? kMustWake : 0);
    if (word().compare_exchange_weak(seen, next, kAcqRel, kRelaxed)) return free;
  }
}

Goroutine* Turnstile::LeaveLocked() {
  if ((Peek() & kMustWake) == 0) {
    word().fetch_and(~kTaken, kAcqRel);
    return nullptr;
  }
  Entrant& first = *waiters_.PopFront();
  if (strict_) {
    first.admitted = true;
    strict_ = !waiters_.empty();
    if (!strict_) word().fetch_and(~kMustWake, kAcqRel);
  } else {
    competing_ = true;
    word().fetch_and(~(kTaken | kMustWake), kAcqRel);
  }
  return first.goroutine;
}

}  // namespace goro::detail
