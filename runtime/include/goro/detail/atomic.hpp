// The memory primitives under every lock-free protocol. The model tests put a header of their own
// in place of this one, and so check the shipped protocols unchanged.
#pragma once

#include <atomic>
#include <cstdint>

namespace goro::detail {

template <class T>
using Atomic = std::atomic<T>;

inline constexpr auto kRelaxed = std::memory_order_relaxed;
inline constexpr auto kAcquire = std::memory_order_acquire;
inline constexpr auto kRelease = std::memory_order_release;
inline constexpr auto kAcqRel = std::memory_order_acq_rel;
inline constexpr auto kSeqCst = std::memory_order_seq_cst;

// Whether the kernel grants membarrier. Set once, before any thread enters the runtime.
extern bool asymmetric_fences;

// Binds only the compiler. It pairs with HeavyFence where asymmetric_fences holds.
inline void CompilerFence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

void FullFence();

// A LightFence and a HeavyFence order as two full fences do, and the heavy side pays for both.
inline void LightFence() {
  CompilerFence();
  if (!asymmetric_fences) [[unlikely]]
    FullFence();
}
void HeavyFence();

// One turn of a wait for another thread that is about to finish. It spins, and from some `attempt`
// on gives up the core, in case that thread has none.
void Relax(uint32_t attempt);

// Paces one thread's tries at locks that it finds taken.
class Backoff {
 public:
  // Waits before try number `attempt`. The wait grows while collisions follow each other closely,
  // so that two cores take a busy lock in long turns, and not a cache miss at a time. It ends early
  // once the lock's count of `uses` stands still.
  void Wait(uint32_t attempt, const Atomic<uint32_t>& uses);

  // All the time that Wait has taken, in nanoseconds.
  [[nodiscard]] int64_t lost() const { return lost_; }

 private:
  int64_t pause_ = 0;
  int64_t last_end_ = 0;
  int64_t lost_ = 0;
};

}  // namespace goro::detail
