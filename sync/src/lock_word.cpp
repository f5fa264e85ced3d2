// Changing a LockWord without a bias, and deciding when it is shared.
#include "goro/detail/lock_word.hpp"

#include <chrono>
#include <cstdint>
#include <utility>

namespace goro::detail {
namespace {

// Preemption moves a lock between threads too, even on one P, but more slowly than this.
constexpr std::chrono::milliseconds kQuickMove{2};
constexpr int kQuickMovesToShare = 64;

// Whether a thread did little but use the lock between two moves. A second core is then of no use,
// and the scheduler, which sees what the two cost each other, gives their goroutines to one P.
bool Incessant(uint16_t changes, std::chrono::nanoseconds span) {
  return changes >= 32 && span < changes * std::chrono::nanoseconds(16);
}

}  // namespace

bool LockWord::SwapUnbiased(uint64_t expected, uint64_t desired) {
  {
    const Section section(lock_, Section::Unordered{});
    if (StaysPrivate(section.thread())) return PlainSwap(expected, desired);
  }
  return word_.compare_exchange_strong(expected, desired, kAcqRel, kRelaxed);
}

uint64_t LockWord::AddUnbiased(uint64_t delta) {
  {
    const Section section(lock_, Section::Unordered{});
    if (StaysPrivate(section.thread())) return PlainAdd(delta);
  }
  return word_.fetch_add(delta, kAcqRel);
}

bool LockWord::StaysPrivate(const Thread& visitor) {
  if (kThreadSanitizer) return true;  // It would see the atomic instructions.
  if (shared()) return false;
  const Thread* const last = std::exchange(last_visitor_, &visitor);
  // Under synctest every call must enter the runtime, on whichever thread it is made.
  if (last == &visitor || last == nullptr || visitor.lease.Has(Lease::kObserved)) {
    if (changes_ < UINT16_MAX) ++changes_;
    return true;
  }
  // This is about real cost, so it takes the real clock.
  const auto now = std::chrono::steady_clock::now();
  const auto span = now - std::exchange(last_move_, now);
  const bool incessant = Incessant(std::exchange(changes_, 0), span);
  quick_moves_ = span < kQuickMove && !incessant ? quick_moves_ + 1 : 0;
  if (quick_moves_ < kQuickMovesToShare) return true;
  shared_.store(true, kRelease);
  return false;
}

}  // namespace goro::detail
