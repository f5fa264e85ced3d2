// Controlling the scheduler, and reading its state.
#pragma once

#include <concepts>
#include <cstdint>
#include <utility>
#include <vector>

#include "goro/errno.hpp"

namespace goro {

inline constexpr int kMaxProcs = 1024;

// Sets the number of Ps, which is how many goroutines compute at once, and returns the old number.
// `n` < 1 only asks, and more than kMaxProcs means kMaxProcs. Until it is set, here or by the
// GOMAXPROCS variable, it follows the CPU affinity and the cgroup's CPU limit.
int GOMAXPROCS(int n);

// The CPUs that the process may run on.
int NumCPU();

// The user's goroutines that have been started and have not ended.
int64_t NumGoroutine();

// Limits the threads that run goroutines, and returns the old limit: 10,000 at first. At the limit,
// work waits for a thread. `n` < 1 only asks.
int SetMaxThreads(int n);

// Gives the calling goroutine its thread to itself, until as many calls of UnlockOSThread. If it
// ends while locked, so does the thread. Both do nothing on a plain thread.
void LockOSThread();
void UnlockOSThread();

namespace detail {

class BlockingScope {
 public:
  BlockingScope();
  BlockingScope(const BlockingScope&) = delete;
  BlockingScope& operator=(const BlockingScope&) = delete;
  ~BlockingScope();
};

}  // namespace detail

// Calls `f`, which is going to block its thread for long, and returns its result. The P moves on
// now, and not when the monitor notices. The caller may be on another thread afterwards; errno is
// what `f` left.
template <std::invocable F>
decltype(auto) Blocking(F&& f) {
  const detail::BlockingScope scope;
  return std::forward<F>(f)();
}

struct ProcStats {
  enum class State : uint8_t {
    kIdle,
    kRunning,
    kWaitingForThread,
    kRetiring,  // Beyond GOMAXPROCS, and about to stop.
  };

  State state = State::kIdle;
  int64_t queued = 0;  // Runnable goroutines in its queue.
  int64_t timers = 0;
  uint64_t switches = 0;
};

// The fields are read one by one while the program runs, and so need not agree exactly.
struct Stats {
  int procs = 0;
  int idle_procs = 0;
  int threads = 0;            // Ms, in any state.
  int idle_threads = 0;       // With nothing to run.
  int suspended_threads = 0;  // Holding a preempted or locked goroutine that waits for a P.
  int64_t goroutines = 0;
  int64_t global_queue = 0;
  // Counts since the process began.
  uint64_t spawned = 0;
  uint64_t handoffs = 0;  // Ps that left a blocked thread.
  uint64_t steals = 0;
  uint64_t preemptions = 0;
  std::vector<ProcStats> per_proc;
};

Stats ReadStats();

}  // namespace goro
