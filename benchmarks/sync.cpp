// The twins of go/sync.go.
#include "workload.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

Result Mutex() {
  constexpr int kGoroutines = 16;
  constexpr int64_t kTurns = 500'000;
  return PerOp(kGoroutines * kTurns, [] {
    int64_t count = 0;
    goro::Mutex mu;
    Each(kGoroutines, [&](int /*id*/) {
      for (int i = 0; i < kTurns; ++i) {
        mu.Lock();
        ++count;
        mu.Unlock();
      }
    });
    return count;
  });
}

Result RWMutex() {
  constexpr int kGoroutines = 16;
  constexpr int64_t kTurns = 500'000;
  return PerOp(kGoroutines * kTurns, [] {
    int64_t writes = 0;
    goro::RWMutex mu;
    Each(kGoroutines, [&](int /*id*/) {
      int64_t seen = 0;
      for (int i = 0; i < kTurns; ++i) {
        if (i % 100 == 0) {
          mu.Lock();
          ++writes;
          mu.Unlock();
        } else {
          mu.RLock();
          seen += writes;
          mu.RUnlock();
        }
      }
      sink += seen;
    });
    return writes;
  });
}

Result Cond() {
  constexpr int64_t kTurns = 1'000'000;
  return PerOp(2 * kTurns, [] {
    int64_t turn = 0;
    goro::Mutex mu;
    goro::Cond changed(mu);
    Each(2, [&](int id) {
      for (int i = 0; i < kTurns; ++i) {
        mu.Lock();
        while (turn % 2 != id) changed.Wait();
        ++turn;
        changed.Signal();
        mu.Unlock();
      }
    });
    return turn;
  });
}

Result ContextTimeout() {
  constexpr int kGoroutines = 8;
  constexpr int64_t kTurns = 125'000;
  return PerOp(kGoroutines * kTurns, [] {
    const goro::CancelContext parent = goro::WithCancel(goro::Background());
    Each(kGoroutines, [&](int /*id*/) {
      for (int i = 0; i < kTurns; ++i) {
        const auto [ctx, cancel] = goro::WithTimeout(parent.ctx, 1min);
        cancel();
        ctx.Done().Recv();
      }
    });
    parent.cancel();
    return kGoroutines * kTurns;
  });
}

// Pushes back 100,000 idle timeouts in turn, as a busy server does.
Result TimerReset() {
  constexpr int kTimers = 100'000;
  constexpr int64_t kLaps = 40;
  std::vector<goro::Timer> pending(kTimers);
  for (goro::Timer& timer : pending) timer = goro::AfterFunc(1min, [] {});
  return PerOp(kTimers * kLaps, [&] {
    int64_t active = 0;
    for (int lap = 0; lap < kLaps; ++lap) {
      for (const goro::Timer& timer : pending) {
        if (timer.Reset(1min)) ++active;
      }
    }
    return active;
  });
}

[[maybe_unused]] const bool kAdded = AddWorkloads({
    {"sync_mutex", Mutex},
    {"sync_rwmutex", RWMutex},
    {"sync_cond", Cond},
    {"context_timeout", ContextTimeout},
    {"timer_reset", TimerReset},
});

}  // namespace
}  // namespace bench
