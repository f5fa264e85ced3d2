// goro_rivals runs the workloads that Boost.Fiber, or std::thread with a locked queue, can express,
// and prints as goro_bench does. GOMAXPROCS is how many cores it uses. Neither rival has select.
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <boost/fiber/algo/work_stealing.hpp>
#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/future.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/unbuffered_channel.hpp>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

namespace fibers = boost::fibers;

template <size_t kCapacity>
class FiberChannel {
 public:
  void Send(int64_t value) { channel_.push(value); }
  bool Recv(int64_t& value) { return channel_.pop(value) == fibers::channel_op_status::success; }
  void Close() { channel_.close(); }

 private:
  static auto Make() {
    if constexpr (kCapacity == 0) {
      return fibers::unbuffered_channel<int64_t>();
    } else {
      // Its size must be a power of two, and it holds one less.
      return fibers::buffered_channel<int64_t>(std::bit_ceil(kCapacity + 1));
    }
  }

  decltype(Make()) channel_ = Make();
};

// The usual bounded queue. It has no rendezvous, so it gets one slot in place of none.
template <size_t kCapacity>
class LockedQueue {
 public:
  void Send(int64_t value) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return values_.size() < std::max<size_t>(kCapacity, 1); });
    values_.push_back(value);
    lock.unlock();
    has_value_.notify_one();
  }

  bool Recv(int64_t& value) {
    std::unique_lock lock(mutex_);
    has_value_.wait(lock, [&] { return closed_ || !values_.empty(); });
    if (values_.empty()) return false;
    value = values_.front();
    values_.pop_front();
    lock.unlock();
    has_room_.notify_one();
    return true;
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    has_value_.notify_all();
  }

 private:
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable has_room_;
  std::condition_variable has_value_;
  std::deque<int64_t> values_;
  bool closed_ = false;
};

struct Fibers {
  using Task = fibers::fiber;
  template <size_t kCapacity>
  using Channel = FiberChannel<kCapacity>;
  static constexpr int kShorter = 4;  // It does this many times fewer operations than goro_bench.

  static void Yield() { boost::this_fiber::yield(); }

  static void Use(int cores) {
    if (cores == 1) return;
    // Each call returns once all the threads have made it.
    const auto join = [cores] {
      fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(cores);
    };
    for (int i = 1; i < cores; ++i) {
      std::thread([join] {
        join();
        fibers::promise<void> never;
        never.get_future().wait();
      }).detach();
    }
    join();
  }
};

struct Threads {
  using Task = std::thread;
  template <size_t kCapacity>
  using Channel = LockedQueue<kCapacity>;
  static constexpr int kShorter = 100;

  static void Yield() { std::this_thread::yield(); }

  static void Use(int cores) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof(cpus), &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &cpus) && cores-- <= 0) CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof(cpus), &cpus);
  }
};

// The sizes differ from goro_bench's, so each workload says what its checksum must be.
struct Outcome {
  int64_t ops;
  int64_t checksum;
  int64_t expected;
};

constexpr int64_t SumBelow(int64_t n) { return n * (n - 1) / 2; }

template <class Rival, class Body>
std::vector<typename Rival::Task> Start(int count, const Body& body) {
  std::vector<typename Rival::Task> tasks;
  tasks.reserve(count);
  for (int id = 0; id < count; ++id) tasks.emplace_back(body, id);
  return tasks;
}

void Join(auto&& tasks) {
  for (auto& task : tasks) task.join();
}

template <class Rival>
Outcome Uncontended() {
  constexpr int64_t kBatches = 100'000;
  typename Rival::template Channel<100> c;
  int64_t sum = 0;
  for (int batch = 0; batch < kBatches; ++batch) {
    for (int64_t i = 0; i < 100; ++i) c.Send(i);
    for (int64_t i = 0, v = 0; i < 100 && c.Recv(v); ++i) sum += v;
  }
  return {kBatches * 100, sum, kBatches * SumBelow(100)};
}

// Ping-pong is a ring of one.
template <class Rival, int kSize, int kFullLaps>
Outcome Ring() {
  constexpr int64_t kLaps = kFullLaps / Rival::kShorter;
  std::vector<typename Rival::template Channel<0>> links(kSize + 1);
  auto tasks = Start<Rival>(kSize, [&](int id) {
    for (int64_t v = 0; links[id].Recv(v);) links[id + 1].Send(v + 1);
    links[id + 1].Close();
  });
  int64_t x = 0;
  for (int lap = 0; lap < kLaps; ++lap) {
    links.front().Send(x);
    links.back().Recv(x);
  }
  links.front().Close();
  Join(tasks);
  return {kSize * kLaps, x, kSize * kLaps};
}

template <class Rival, int kSenders, int kReceivers, size_t kCapacity>
Outcome Flow() {
  constexpr int kShorter = kCapacity > 1 ? std::max(Rival::kShorter / 10, 1) : Rival::kShorter;
  constexpr int64_t kShare = 3'200'000 / kShorter / kSenders;
  typename Rival::template Channel<kCapacity> c;
  std::atomic<int64_t> total = 0;
  auto senders = Start<Rival>(kSenders, [&](int /*id*/) {
    for (int64_t i = 0; i < kShare; ++i) c.Send(i);
  });
  auto receivers = Start<Rival>(kReceivers, [&](int /*id*/) {
    int64_t sum = 0;
    for (int64_t v = 0; c.Recv(v);) sum += v;
    total += sum;
  });
  Join(senders);
  c.Close();
  Join(receivers);
  return {kSenders * kShare, total, kSenders * SumBelow(kShare)};
}

template <class Rival>
Outcome Spawn() {
  constexpr int64_t kBatches = 800 / Rival::kShorter;
  constexpr int kSize = 1000;
  std::vector<int64_t> slots(kSize);
  for (int batch = 0; batch < kBatches; ++batch) {
    Join(Start<Rival>(kSize, [&](int id) { ++slots[id]; }));
  }
  return {kBatches * kSize, std::ranges::count(slots, kBatches), kSize};
}

template <class Rival>
Outcome Yield() {
  constexpr int kTasks = 100;
  constexpr int64_t kTurns = 120'000 / Rival::kShorter;
  std::atomic<int64_t> ended = 0;
  Join(Start<Rival>(kTasks, [&](int /*id*/) {
    for (int i = 0; i < kTurns; ++i) Rival::Yield();
    ++ended;
  }));
  return {kTasks * kTurns, ended, kTasks};
}

template <class Rival>
int Main(const std::string& name) {
  const std::map<std::string, Outcome (*)()> workloads = {
      {"chan_uncontended", Uncontended<Rival>},
      {"chan_pingpong", Ring<Rival, 1, 2'000'000>},
      {"chan_ring", Ring<Rival, 1000, 3000>},
      {"chan_spsc_0", Flow<Rival, 1, 1, 0>},
      {"chan_spsc_1", Flow<Rival, 1, 1, 1>},
      {"chan_spsc_128", Flow<Rival, 1, 1, 128>},
      {"chan_mpsc_128", Flow<Rival, 8, 1, 128>},
      {"chan_mpmc_0", Flow<Rival, 4, 4, 0>},
      {"chan_mpmc_1024", Flow<Rival, 64, 64, 1024>},
      {"go_spawn", Spawn<Rival>},
      {"go_yield", Yield<Rival>},
  };
  if (name == "--list") {
    for (const auto& [listed, run] : workloads) std::puts(listed.c_str());
    return 0;
  }
  if (!workloads.contains(name)) {
    std::fprintf(stderr, "goro_rivals: there is no workload '%s'\n", name.c_str());
    return 2;
  }
  const char* cores = std::getenv("GOMAXPROCS");  // NOLINT(*-mt-unsafe): there is one thread.
  Rival::Use(cores != nullptr ? std::max(std::atoi(cores), 1) : 1);

  const auto start = std::chrono::steady_clock::now();
  const Outcome outcome = workloads.at(name)();
  const std::chrono::duration<double, std::nano> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%s %.2f ns/op %ld\n", name.c_str(),
              elapsed.count() / static_cast<double>(outcome.ops), outcome.checksum);
  std::fflush(stdout);
  // Fibers' other threads are still stealing from this one's scheduler.
  std::_Exit(outcome.checksum == outcome.expected ? 0 : 1);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  if (args.size() == 2 && args[0] == "fiber") return Main<Fibers>(args[1]);
  if (args.size() == 2 && args[0] == "threads") return Main<Threads>(args[1]);
  std::fputs("usage: goro_rivals fiber|threads --list|WORKLOAD\n", stderr);
  return 2;
}
