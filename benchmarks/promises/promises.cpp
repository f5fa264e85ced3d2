// goro_promises measures what the scheduler promises, and prints each figure beside its bound.
//
//   goro_promises [NAME...]
//
// Each promise has a process of its own. It wants an otherwise idle machine with two cores or more,
// and 6 GiB of memory for a million goroutines. The status is 1 if a bound is missed.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <thread>

#include "../workload.hpp"
#include "absl/strings/str_format.h"

namespace {

using namespace std::chrono_literals;
using bench::Clock;

bool missed = false;

void Report(const std::string& what, double figure, const char* relation, double bound) {
  const bool kept = *relation == '<' ? figure < bound : figure > bound;
  missed = missed || !kept;
  absl::PrintF("  %-58s %10.3f %s %-6g %s\n", what, figure, relation, bound,
               kept ? "ok" : "MISSED");
}

double Seconds(Clock::duration span) { return std::chrono::duration<double>(span).count(); }

double CpuSeconds(clockid_t clock = CLOCK_PROCESS_CPUTIME_ID) {
  timespec used{};
  clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

double CoresUsedOver(Clock::duration span) {
  const double cpu = CpuSeconds();
  const auto start = Clock::now();
  std::this_thread::sleep_for(span);
  return (CpuSeconds() - cpu) / Seconds(Clock::now() - start);
}

// Calls `measure` while `count` goroutines repeat `step` and never park.
template <class Step, class Measure>
void BesideLoops(int count, Step step, Measure measure) {
  std::atomic<bool> stop = false;
  goro::WaitGroup group;
  for (int i = 0; i < count; ++i) {
    group.Go([&] {
      while (!stop) step();
    });
  }
  measure();
  stop = true;
  group.Wait();
}

void CpuCap() {
  goro::GOMAXPROCS(1);
  BesideLoops(
      6, [] {},
      [] {
        Report("cores that six loops use at 1 P", CoresUsedOver(1s), "<", 1.2);
        goro::GOMAXPROCS(2);
        Report("cores that six loops use at 2 Ps", CoresUsedOver(1s), ">", 1.8);
      });
}

template <class Step>
void DelayBeside(const std::string& loop, Step step) {
  std::vector<double> delays;
  BesideLoops(1, step, [&] {
    goro::Run([&] {
      for (int i = 0; i < 100; ++i) {
        const auto due = Clock::now() + 1ms + i * 37us;
        goro::SleepUntil(due);
        delays.push_back(Seconds(Clock::now() - due) * 1e3);
      }
    });
  });
  Report("longest delay in 100 beside " + loop + ", ms", std::ranges::max(delays), "<", 10);
}

void Delay() {
  goro::GOMAXPROCS(1);
  std::mutex mutex;
  DelayBeside("a loop with no call", [] {});
  DelayBeside("a loop in malloc", [] { bench::sink = std::vector<char>(2000).capacity(); });
  DelayBeside("a loop in a std::mutex", [&] { const std::lock_guard hold(mutex); });
}

// A goroutine that does not park keeps its thread, and so can time itself on that thread's clock.
void ManyLongTurns() {
  for (const int procs : {2, 1}) {
    goro::GOMAXPROCS(procs);
    const auto start = Clock::now();
    bench::Each(2000, [](int id) {
      const double end = CpuSeconds(CLOCK_THREAD_CPUTIME_ID) + 5e-3;
      while (CpuSeconds(CLOCK_THREAD_CPUTIME_ID) < end) bench::sink = bench::Burn(id + 1, 3000);
    });
    const double excess = Seconds(Clock::now() - start) / (2000 * 5e-3 / procs) - 1;
    Report(absl::StrFormat("2,000 turns of 5 ms at %d P: %% over the ideal time", procs),
           excess * 100, "<", 5);
    Report("threads", goro::ReadStats().threads, "<", 300);
  }
}

// The new goroutine is behind all of them, so each has one turn first.
void EndlessLoops() {
  goro::GOMAXPROCS(2);
  BesideLoops(
      500, [] {},
      [] {
        const auto start = Clock::now();
        goro::Run([] {});
        Report("wait of a new goroutine behind 500 loops, s", Seconds(Clock::now() - start), "<",
               30);
      });
}

void Idle() {
  const auto measure = [](const std::string& how) {
    std::this_thread::sleep_for(500ms);
    Report("% of a core while idle, " + how, CoresUsedOver(3s) * 100, "<", 0.1);
  };
  goro::Go([] { goro::Sleep(1h); });
  measure("with a timer pending");
  goro::Go(pause);
  measure("with a thread blocked too");
}

[[gnu::noinline]] void TouchStack(int kibibytes) {
  std::array<volatile char, 1024> frame;
  frame[0] = 1;
  if (kibibytes > 1) TouchStack(kibibytes - 1);
  asm volatile("" : : "r"(frame.data()) : "memory");  // Or clang keeps only that byte.
}

// Parks `count` goroutines at once, ends them, and waits for their memory to go.
void Burst(int count, int stack_kibibytes) {
  const auto start = Clock::now();
  const int64_t before = bench::ResidentBytes();
  const goro::Chan<> release;
  goro::WaitGroup parked;
  goro::WaitGroup ended;
  parked.Add(count);
  goro::Run([&] {
    for (int i = 0; i < count; ++i) {
      ended.Go([&] {
        if (stack_kibibytes > 0) TouchStack(stack_kibibytes);
        parked.Done();
        release.Recv();
      });
    }
  });
  parked.Wait();
  const int64_t peak = bench::ResidentBytes();
  goro::Run([&] { release.Close(); });
  ended.Wait();
  const auto end = Clock::now();
  absl::PrintF("  %d goroutines started, parked and ended in %.1f s\n", count,
               Seconds(end - start));
  if (stack_kibibytes == 0) {
    Report("bytes for each parked goroutine", static_cast<double>(peak - before) / count, "<",
           5200);
  }
  while (bench::ResidentBytes() > peak / 10 && Clock::now() < end + 15s) {
    std::this_thread::sleep_for(100ms);
  }
  Report("until memory is under a tenth of its peak, s", Seconds(Clock::now() - end), "<", 10);
}

struct Promise {
  std::string_view name;
  void (*measure)();
};

constexpr auto kPromises = std::to_array<Promise>({
    {"cpu_cap", CpuCap},
    {"delay", Delay},
    {"long_turns", ManyLongTurns},
    {"endless_loops", EndlessLoops},
    {"idle", Idle},
    {"deep_burst", [] { Burst(5000, 200); }},
    {"million", [] { Burst(1'000'000, 0); }},
    {"million_mprotect",
     [] {
       setenv("GORO_DEBUG", "guard=mprotect", /*replace=*/1);  // NOLINT(concurrency-mt-unsafe)
       Burst(1'000'000, 0);
     }},
});

bool IsKept(const Promise& promise) {
  absl::PrintF("%s\n", std::string(promise.name));
  const pid_t child = fork();
  if (child == 0) {
    promise.measure();
    std::_Exit(missed ? 1 : 0);
  }
  int status = -1;
  if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status)) {
    absl::PrintF("  its process failed\n");
  }
  return status == 0;
}

}  // namespace

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::vector<Promise> chosen;
  for (int i = 1; i < argc; ++i) {
    const auto* found = std::ranges::find(kPromises, argv[i], &Promise::name);
    if (found == kPromises.end()) {
      absl::FPrintF(stderr, "there is no promise '%s'. There are:\n", argv[i]);
      for (const Promise& known : kPromises) {
        absl::FPrintF(stderr, "  %s\n", std::string(known.name));
      }
      return 2;
    }
    chosen.push_back(*found);
  }
  if (chosen.empty()) chosen.assign(kPromises.begin(), kPromises.end());
  return std::ranges::count_if(chosen, IsKept) == std::ssize(chosen) ? 0 : 1;
}
