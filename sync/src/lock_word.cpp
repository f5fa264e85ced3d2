// Changing a LockWord without a bias, and deciding when it is shared.
#include "goro/detail/lock_word.hpp"

#include <chrono>
#include <cstdint>
#include <utility>

namespace goro::detail {
namespace {

// Preemption moves a lock between threads too, even on one P, but more slowly than this.
constexpr uint32_t kQuickMoveMicros = 2000;
constexpr int kQuickMovesToShare = 4;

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
  if (last == &visitor || last == nullptr || visitor.lease.Has(Lease::kObserved)) return true;
  // This is about real cost, so it takes the real clock.
  const auto now = static_cast<uint32_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                         std::chrono::microseconds(1));
  quick_moves_ = now - std::exchange(last_move_, now) < kQuickMoveMicros ? quick_moves_ + 1 : 0;
  if (quick_moves_ < kQuickMovesToShare) return true;
  shared_.store(true, kRelease);
  return false;
}

}  // namespace goro::detail
