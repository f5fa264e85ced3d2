// The fences and waits that atomic.hpp declares.
#include "fences.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "goro/detail/atomic.hpp"
#include "system.hpp"

namespace goro::detail {

bool asymmetric_fences = false;

void RegisterFences() {
  asymmetric_fences =
      syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0;
}

void FullFence() { std::atomic_thread_fence(std::memory_order_seq_cst); }

void HeavyFence() {
  if (!asymmetric_fences) return FullFence();
  const KeepErrno keep;
  while (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
    if (errno != ENOMEM) FatalSystemError("membarrier was granted at start-up, and is now refused");
  }
}

void Relax(uint32_t attempt) {
  if (attempt < 100) {
    CpuPause();
  } else if (attempt < 200) {
    sched_yield();
  } else {
    SleepThread(50 * kMicrosecond);  // Yielding does not help a thread of lower priority.
  }
}

void Backoff::Wait(uint32_t attempt, const Atomic<uint32_t>& uses) {
  constexpr Nanos kShortest = 100;
  constexpr Nanos kLongest = 32 * kMicrosecond;
  constexpr uint32_t kSpins = 24;
  const Nanos start = ReadClock();
  if (attempt >= kSpins) {
    Relax(100 + (attempt - kSpins) * 10);
  } else {
    const bool again = start - last_end_ < 2 * pause_ + kMicrosecond;
    pause_ = std::clamp(again ? 2 * pause_ : pause_ / 4, kShortest, kLongest);
    // Each look costs the holder a cache miss, so they thin out.
    uint32_t seen = uses.load(kRelaxed);
    for (Nanos waited = 3 * kShortest; true; waited *= 2) {
      SpinUntil(start + std::min(waited, pause_));
      const uint32_t latest = uses.load(kRelaxed);
      if (waited >= pause_ || latest == std::exchange(seen, latest)) break;
    }
  }
  last_end_ = ReadClock();
  lost_ += last_end_ - start;
}

}  // namespace goro::detail
