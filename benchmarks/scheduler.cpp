// The twins of go/scheduler.go.
#include <sys/resource.h>

#include <ctime>
#include <numeric>

#include "shapes.hpp"
#include "workload.hpp"

namespace bench {

Result Spawn(int64_t batches, int size) {
  return PerOp(batches * size, [=] {
    std::vector<int64_t> slots(size);
    for (int64_t batch = 0; batch < batches; ++batch) {
      goro::WaitGroup wg;
      for (int i = 0; i < size; ++i) wg.Go([&slots, i] { ++slots[i]; });
      wg.Wait();
    }
    return std::reduce(slots.begin(), slots.end());
  });
}

namespace {

using namespace std::chrono_literals;
using goro::Chan;
using goro::Go;
using Micros = std::chrono::duration<double, std::micro>;

void SkynetNode(const Chan<int64_t>& parent, int64_t first, int64_t size) {
  if (size == 1) {
    parent.Send(first);
    return;
  }
  const Chan<int64_t> children(10);
  for (int64_t i = 0; i < 10; ++i) Go(SkynetNode, children, first + (i * size / 10), size / 10);
  int64_t sum = 0;
  for (int i = 0; i < 10; ++i) sum += *children.Recv();
  parent.Send(sum);
}

Result Skynet() {
  return PerOp(1'111'111, [] {
    const Chan<int64_t> c(1);
    Go(SkynetNode, c, 0, 1'000'000);
    return *c.Recv();
  });
}

Result Yield() {
  constexpr int kGoroutines = 100;
  constexpr int64_t kTurns = 30'000;
  return PerOp(kGoroutines * kTurns, [] {
    Each(kGoroutines, [](int /*id*/) {
      for (int i = 0; i < kTurns; ++i) goro::Gosched();
    });
    return kGoroutines * kTurns;
  });
}

// Sends 1 to `n` and closes.
void Count(const Chan<uint64_t>& out, uint64_t n) {
  for (uint64_t i = 0; i < n; ++i) out.Send(i + 1);
  out.Close();
}

// Pipeline and Pool do real work between channel operations: they are slow on a scheduler that
// wins the other workloads by leaving processors asleep.
Result Pipeline() {
  constexpr int kN = 10'000;
  constexpr int kRounds = 10'000;
  return PerOp(kN, [] {
    Chan<uint64_t> last;
    Go(Count, last, uint64_t{kN});
    for (int stage = 0; stage < 4; ++stage) {
      const Chan<uint64_t> out;
      Go([in = last, out] {
        for (const uint64_t v : in) out.Send(Burn(v, kRounds));
        out.Close();
      });
      last = out;
    }
    int64_t sum = 0;
    for (const uint64_t v : last) sum += static_cast<int64_t>(v & 0xffff);
    return sum;
  });
}

Result Pool() {
  constexpr int kN = 200'000;
  constexpr int kRounds = 1000;
  return PerOp(kN, [] {
    const Chan<uint64_t> jobs(64);
    const Chan<uint64_t> results(64);
    for (int worker = 0; worker < 8; ++worker) {
      Go([jobs, results] {
        for (const uint64_t v : jobs) results.Send(Burn(v, kRounds));
      });
    }
    Go(Count, jobs, uint64_t{kN});
    int64_t sum = 0;
    for (int i = 0; i < kN; ++i) sum += static_cast<int64_t>(*results.Recv() & 0xffff);
    return sum;
  });
}

// How long a receiver waits for a processor while its sender computes on.
Result WakeLatency() {
  constexpr int kN = 1000;
  const Chan<Clock::time_point> sent;
  const Chan<Clock::duration> waited(1);
  Go([sent, waited] {
    for (const Clock::time_point at : sent) waited.Send(Clock::now() - at);
  });
  std::vector<Clock::duration> samples;
  for (int i = 0; i < kN; ++i) {
    sink = Burn(1, 100'000);
    sent.Send(Clock::now());
    sink = Burn(1, 300'000);
    samples.push_back(*waited.Recv());
  }
  return Median(samples);
}

std::vector<Clock::duration> Oversleep(int n, Clock::duration nap) {
  std::vector<Clock::duration> samples;
  for (int i = 0; i < n; ++i) {
    const auto start = Clock::now();
    goro::Sleep(nap);
    samples.push_back(Clock::now() - start - nap);
  }
  return samples;
}

// How late `n` 1 ms sleeps end while other goroutines repeat a disturbance. It takes the mean,
// since a percentile would hide a few long stalls.
Result OversleepBeside(int goroutines, int n, void (*disturb)()) {
  for (int i = 0; i < goroutines; ++i) {
    Go([disturb] {
      while (true) disturb();
    });
  }
  const std::vector<Clock::duration> late = Oversleep(n, 1ms);
  return {Micros(std::reduce(late.begin(), late.end())).count() / n, "us-mean", n};
}

// Blocks the thread, and does not tell the runtime with goro::Blocking.
void BareNap() {
  const timespec nap{.tv_sec = 0, .tv_nsec = 20'000'000};
  nanosleep(&nap, nullptr);
}

Micros CpuTime() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

// The CPU that a nearly idle process spends on each message.
Result Trickle() {
  constexpr int kN = 500;
  const Micros before = CpuTime();
  const Chan<int64_t> c;
  Go([c] {
    for (int64_t i = 0; i < kN; ++i) {
      goro::Sleep(2ms);
      c.Send(i);
    }
    c.Close();
  });
  int64_t sum = 0;
  for (const int64_t v : c) sum += v;
  return {(CpuTime() - before).count() / kN, "cpu-us/op", sum};
}

Result ParkedMemory() {
  constexpr int kN = 1'000'000;
  const int64_t before = ResidentBytes();
  goro::WaitGroup started;
  const Chan<> release;
  started.Add(kN);
  for (int i = 0; i < kN; ++i) {
    Go([&started, release] {
      started.Done();
      release.Recv();
    });
  }
  started.Wait();
  const int64_t used = ResidentBytes() - before;
  release.Close();
  return {static_cast<double>(used) / kN, "bytes/goroutine", kN};
}

[[maybe_unused]] const bool kAdded = AddWorkloads({
    {"go_spawn", [] { return Spawn(2000, 1000); }},
    {"go_skynet", Skynet},
    {"go_yield", Yield},
    {"parallel_pipeline", Pipeline},
    {"parallel_pool", Pool},
    {"latency_wake", WakeLatency},
    {"latency_sleep", [] { return Median(Oversleep(2000, 200us)); }},
    {"latency_blocked", [] { return OversleepBeside(64, 1000, BareNap); }},
    {"latency_hogs", [] { return OversleepBeside(4, 100, [] { sink = Burn(1, 100'000'000); }); }},
    {"memory_parked", ParkedMemory},
    {"cpu_trickle", Trickle},
});

}  // namespace
}  // namespace bench
