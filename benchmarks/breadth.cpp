// The twins of go/breadth.go.
#include <array>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "shapes.hpp"
#include "workload.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
using goro::Chan;
using goro::Go;
using goro::Recv;
using std::chrono::microseconds;

int64_t Sum(const Chan<int64_t>& c) {
  int64_t sum = 0;
  for (const int64_t v : c) sum += v;
  return sum;
}

// Passes values through a buffered channel, from one goroutine to another. It calls through
// pointers, as its twin does.
template <class T>
[[gnu::noinline]] Result Stream(T (*produce)(int64_t), int64_t (*weigh)(const T&)) {
  constexpr int64_t kN = 3'000'000;
  return PerOp(kN, [=] {
    const Chan<T> c(128);
    Go([c, produce] {
      for (int64_t i = 0; i < kN; ++i) c.Send(produce(i));
      c.Close();
    });
    int64_t sum = 0;
    for (const T& v : c) sum += weigh(v);
    return sum;
  });
}

Result LargeValues() {
  using Record = std::array<int64_t, 32>;
  const auto produce = [](int64_t i) {
    Record record{i};
    record[31] = 1;
    return record;
  };
  return Stream<Record>(produce, [](const Record& r) { return r[0] + r[31]; });
}

// Allocates a string of 32 to 63 bytes for each message.
Result StringValues() {
  static constexpr std::array<char, 64> kText{};
  return Stream<std::string>([](int64_t i) { return std::string(kText.data(), 32 + (i % 32)); },
                             [](const std::string& s) { return std::ssize(s); });
}

Result PointerValues() {
  using Record = std::array<int64_t, 8>;
  using Pointer = std::unique_ptr<Record>;
  return Stream<Pointer>([](int64_t i) { return std::make_unique<Record>(Record{i}); },
                         [](const Pointer& r) { return (*r)[0]; });
}

// Releases 1000 goroutines at once by closing a channel, again and again.
Result Broadcast() {
  constexpr int kWaiters = 1000;
  constexpr int64_t kRounds = 2000;
  return PerOp(kWaiters * kRounds, [] {
    const std::vector<Chan<>> gates(kRounds);
    goro::WaitGroup passed;
    goro::WaitGroup all;
    std::atomic<int64_t> total = 0;
    for (int i = 0; i < kWaiters; ++i) {
      all.Go([&] {
        int64_t count = 0;
        for (const Chan<>& gate : gates) {
          gate.Recv();
          ++count;
          passed.Done();
        }
        total += count;
      });
    }
    for (const Chan<>& gate : gates) {
      passed.Add(kWaiters);
      gate.Close();
      passed.Wait();
    }
    all.Wait();
    return total.load();
  });
}

// Copies each message to 100 subscribers.
Result FanOut() {
  constexpr int kSubscribers = 100;
  constexpr int64_t kN = 40'000;
  return PerOp(kSubscribers * kN, [] {
    goro::WaitGroup wg;
    std::atomic<int64_t> total = 0;
    std::vector<Chan<int64_t>> inboxes;
    for (int k = 0; k < kSubscribers; ++k) {
      wg.Go([&total, inbox = inboxes.emplace_back(16)] { total += Sum(inbox); });
    }
    for (int64_t i = 0; i < kN; ++i) {
      for (const Chan<int64_t>& inbox : inboxes) inbox.Send(i);
    }
    for (const Chan<int64_t>& inbox : inboxes) inbox.Close();
    wg.Wait();
    return total.load();
  });
}

// The pairs share nothing, so a second processor should halve the time.
Result Pairs() {
  constexpr int kCount = 64;
  constexpr int64_t kTrips = 40'000;
  return PerOp(kCount * kTrips, [] {
    std::atomic<int64_t> total = 0;
    Each(kCount, [&](int /*id*/) { total += Rally(kTrips); });
    return total.load();
  });
}

Result ThreadPingPong() {
  constexpr int kN = 30'000;
  return PerOp(kN, [] {
    const Chan<int64_t> done;
    std::thread([done] { done.Send(Rally(kN)); }).detach();
    return *done.Recv();
  });
}

Result ThreadFeed() {
  constexpr int64_t kN = 2'000'000;
  return PerOp(kN, [] {
    const Chan<int64_t> c(128);
    std::thread([c] {
      for (int64_t i = 0; i < kN; ++i) c.Send(i);
      c.Close();
    }).detach();
    return Sum(c);
  });
}

// Unbuffered channels, on each of which a goroutine sends 0 to `n` - 1.
std::vector<Chan<int64_t>> Sources(int count, int64_t n) {
  std::vector<Chan<int64_t>> sources(count);
  for (const Chan<int64_t>& c : sources) {
    Go([c, n] {
      for (int64_t i = 0; i < n; ++i) c.Send(i);
    });
  }
  return sources;
}

template <size_t... kCase>
Result WideSelect(std::index_sequence<kCase...> /*cases*/) {
  constexpr int kWidth = sizeof...(kCase);
  constexpr int64_t kN = 50'000;
  return PerOp(kWidth * kN, [] {
    const std::vector<Chan<int64_t>> c = Sources(kWidth, kN);
    int64_t sum = 0;
    for (int64_t i = 0; i < kWidth * kN; ++i) {
      std::optional<int64_t> v;
      goro::Select(Recv(c[kCase], &v)...);
      sum += *v;
    }
    return sum;
  });
}

Result DynamicSelect(int width, int64_t n) {
  return PerOp(width * n, [=] {
    std::optional<int64_t> v;
    goro::Selector selector;
    for (const Chan<int64_t>& c : Sources(width, n)) selector.Add(Recv(c, &v));
    int64_t sum = 0;
    for (int64_t i = 0; i < width * n; ++i) {
      selector.Select();
      sum += *v;
    }
    return sum;
  });
}

// Guards each send of each stage with one shared context.
Result CancellablePipeline() {
  constexpr int64_t kN = 400'000;
  constexpr int kStages = 4;
  return PerOp(kN * kStages, [] {
    const goro::CancelContext request = goro::WithCancel(goro::Background());
    Chan<int64_t> last = Sources(1, kN)[0];
    for (int stage = 0; stage < kStages; ++stage) {
      const Chan<int64_t> out;
      Go([in = last, out, ctx = request.ctx] {
        for (const int64_t v : in) {
          if (goro::Select(goro::Send(out, v + 1), Recv(ctx.Done())) == 1) return;
        }
      });
      last = out;
    }
    int64_t sum = 0;
    for (int i = 0; i < kN; ++i) sum += *last.Recv();
    request.cancel();
    return sum;
  });
}

// Starts a goroutine for each job, at most 64 at once, with a channel as semaphore.
Result LimitedSpawn() {
  constexpr int64_t kN = 1'500'000;
  return PerOp(kN, [] {
    const Chan<> slots(64);
    goro::WaitGroup wg;
    std::atomic<int64_t> total = 0;
    for (int64_t i = 0; i < kN; ++i) {
      slots.Send();
      wg.Go([&, i] {
        total += i;
        slots.Recv();
      });
    }
    wg.Wait();
    return total.load();
  });
}

// Starts a goroutine for each of a batch of computations of about a microsecond.
Result SmallTasks() {
  constexpr int64_t kBatches = 300;
  constexpr int kSize = 1000;
  return PerOp(kBatches * kSize, [] {
    int64_t sum = 0;
    std::vector<uint64_t> results(kSize);
    for (int64_t batch = 0; batch < kBatches; ++batch) {
      Each(kSize, [&](int i) { results[i] = Burn(batch + i, 700); });
      for (const uint64_t result : results) sum += static_cast<int64_t>(result & 0xffff);
    }
    return sum;
  });
}

// Cancels a request whose 100 goroutines each wait on a context of their own.
Result ContextTree() {
  constexpr int64_t kRequests = 5000;
  constexpr int kChildren = 100;
  return PerOp(kRequests * kChildren, [] {
    std::atomic<int64_t> cancelled = 0;
    for (int request = 0; request < kRequests; ++request) {
      const goro::CancelContext parent = goro::WithCancel(goro::Background());
      goro::WaitGroup started;
      goro::WaitGroup ended;
      started.Add(kChildren);
      for (int child = 0; child < kChildren; ++child) {
        ended.Go([&] {
          const auto [ctx, release] = goro::WithCancel(parent.ctx);
          started.Done();
          ctx.Done().Recv();
          if (!ctx.Err().ok()) ++cancelled;
          release();
        });
      }
      started.Wait();
      parent.cancel();
      ended.Wait();
    }
    return cancelled.load();
  });
}

// Workers that look at one context before each step.
Result ContextPoll() {
  constexpr int kWorkers = 8;
  constexpr int64_t kSteps = 5'000'000;
  return PerOp(kWorkers * kSteps, [] {
    const goro::CancelContext work = goro::WithCancel(goro::Background());
    std::atomic<int64_t> taken = 0;
    Each(kWorkers, [&taken, ctx = work.ctx](int /*worker*/) {
      int64_t steps = 0;
      while (steps < kSteps && goro::Select(goro::Recv(ctx.Done()), goro::Default()) == 1) ++steps;
      taken += steps;
    });
    return taken.load();
  });
}

// Runs many timers that are due within a millisecond.
Result TimerFire() {
  constexpr int kBatches = 10;
  constexpr int64_t kSize = 100'000;
  return PerOp(kBatches * kSize, [] {
    std::atomic<int64_t> fired = 0;
    for (int batch = 0; batch < kBatches; ++batch) {
      goro::WaitGroup wg;
      wg.Add(kSize);
      for (int64_t i = 0; i < kSize; ++i) {
        goro::AfterFunc(microseconds(i * 7919 % 1000), [&] {
          ++fired;
          wg.Done();
        });
      }
      wg.Wait();
    }
    return fired.load();
  });
}

// Starts and stops timers while a million others are pending.
Result TimerStop() {
  constexpr int kPending = 1'000'000;
  constexpr int64_t kN = 2'000'000;
  for (int i = 0; i < kPending; ++i) goro::AfterFunc(1min + microseconds(i), [] {});
  return PerOp(kN, [] {
    int64_t stopped = 0;
    for (int64_t i = 0; i < kN; ++i) {
      if (goro::AfterFunc(1min + microseconds(i * 7919 % kPending), [] {}).Stop()) ++stopped;
    }
    return stopped;
  });
}

Result OnEightProcs(const std::string& workload) {
  goro::GOMAXPROCS(8);
  return AllWorkloads().at(workload)();
}

[[maybe_unused]] const bool kAdded = AddWorkloads({
    {"chan_struct_256", LargeValues},
    {"chan_string", StringValues},
    {"chan_pointer", PointerValues},
    {"chan_broadcast", Broadcast},
    {"chan_fanout", FanOut},
    {"chan_pairs", Pairs},
    {"chan_thread_pingpong", ThreadPingPong},
    {"chan_thread_feed", ThreadFeed},
    {"chan_ring_10k", [] { return Ring(10'000, 300); }},
    {"chan_mpmc_640", [] { return Flow(640, 640, 1024); }},
    {"select_16", [] { return WideSelect(std::make_index_sequence<16>()); }},
    {"select_dynamic_64", [] { return DynamicSelect(64, 2000); }},
    {"select_dynamic_640", [] { return DynamicSelect(640, 20); }},
    {"select_cancel", CancellablePipeline},
    {"go_spawn_10k", [] { return Spawn(200, 10'000); }},
    {"go_limited", LimitedSpawn},
    {"parallel_tasks", SmallTasks},
    {"context_tree", ContextTree},
    {"context_poll", ContextPoll},
    {"timer_fire", TimerFire},
    {"timer_stop_1m", TimerStop},
    {"chan_mpmc_0_8p", [] { return OnEightProcs("chan_mpmc_0"); }},
    {"chan_pairs_8p", [] { return OnEightProcs("chan_pairs"); }},
    {"go_spawn_8p", [] { return OnEightProcs("go_spawn"); }},
    {"sync_mutex_8p", [] { return OnEightProcs("sync_mutex"); }},
});

}  // namespace
}  // namespace bench
