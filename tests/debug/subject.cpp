// `debug_subject SCENARIO`: the programs that check.py runs.
#include "subject.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include "goro/detail/census.hpp"
#include "goro/goro.hpp"

namespace {

using namespace std::chrono_literals;
using goro::Chan;
using goro::Go;

void KeepFrame() { asm volatile("" ::: "memory"); }

[[gnu::noinline]] void WaitForever() {
  (void)Chan<>().Recv();
  KeepFrame();
}

[[gnu::noinline]] void Worker(int number) {
  volatile int ticket = number;
  WaitForever();
  ticket = ticket + 1;
}

[[gnu::noinline]] void ReadInput() {
  char byte = 0;
  if (read(STDIN_FILENO, &byte, 1) < 0) std::abort();
}

[[gnu::noinline]] void Spin(const std::atomic<bool>& stop) {
  while (!stop) KeepFrame();
}

[[gnu::noinline]] void Recurse(uint64_t depth) {
  if (depth > 0) Recurse(depth - 1);
  KeepFrame();
}

[[gnu::noinline]] void Thrower() { throw std::out_of_range("no such row"); }

void Lull() { std::this_thread::sleep_for(kLull); }

void StartWorker() {
  Go({.name = "worker"}, Worker, 42);
  while (goro::detail::CountOthersRunnable() > 0) goro::Sleep(1ms);
}

template <class F>
void AwaitGoroutine(F f) {
  StartWorker();
  goro::Run(f);
}

template <class F>
void AwaitThread(F f) {
  StartWorker();
  const Chan<> done;
  const std::jthread thread([&] {
    f();
    done.Close();
  });
  (void)done.Recv();
}

template <class F>
void Culprit(F f) {
  StartWorker();
  Go({.name = "culprit"}, f);
  goro::Sleep(1h);
}

// A worker is parked, and a reader is blocked in the kernel.
void BecomeReady() {
  StartWorker();
  Go({.name = "reader"}, ReadInput);
  while (goro::DumpGoroutines().find("[syscall]") == std::string::npos) goro::Sleep(1ms);
  std::puts("ready");
  std::fflush(stdout);
}

void Expect(bool condition) {
  if (!condition) std::abort();
}

void PlayPingPong(int rounds) {
  const Chan<int> table;
  goro::WaitGroup players;
  players.Add(2);
  Go({.name = "ping \"\\\n\xff\xc3\xa9"}, [&] {
    for (int i = 0; i < rounds; ++i) table.Send(i);
    players.Done();
  });
  Go({.name = "pong"}, [&] {
    for (int i = 0; i < rounds; ++i) (void)table.Recv();
    players.Done();
  });
  players.Wait();
}

// Goes on until the scheduler has done each thing that a trace shows.
void ExerciseScheduler() {
  std::atomic<bool> stop{false};
  goro::WaitGroup spinners;
  goro::GOMAXPROCS(2);
  while (goro::ReadStats().steals == 0) {
    goro::Run([&] {
      for (int i = 0; i < 20; ++i) spinners.Go([] { Recurse(1000); });
      for (const auto end = goro::Now() + 1ms; goro::Now() < end;) KeepFrame();
    });
  }
  for (int i = 0; i < 3; ++i) spinners.Go([&] { Spin(stop); });
  while (goro::ReadStats().preemptions == 0) goro::Sleep(1ms);
  stop = true;
  spinners.Wait();
  goro::Run([] { goro::Blocking([] {}); });
}

Scenarios Deadlocks() {
  return {
      {"stuck_main", [] { StartWorker(), WaitForever(); }},
      {"stuck_threads", [] { AwaitThread(WaitForever); }},
      {"stuck_locked", [] { AwaitGoroutine([] { goro::LockOSThread(), WaitForever(); }); }},
      {"stuck_after_thread", [] { AwaitThread([] {}), WaitForever(); }},
      {"stuck_at_exit", [] { std::atexit(WaitForever), StartWorker(); }},
      {"lull_sleep", [] { AwaitGoroutine([] { goro::Sleep(kLull); }); }},
      {"lull_main", [] { StartWorker(), Lull(); }},
      {"lull_unknown_thread", [] { AwaitThread(Lull); }},
      {"lull_known_thread", [] { AwaitThread([] { goro::Sleep(1ms), Lull(); }); }},
      {"lull_syscall", [] { AwaitGoroutine(Lull); }},
      {"lull_blocking", [] { AwaitGoroutine([] { goro::Blocking(Lull); }); }},
      {"lull_at_exit", [] { std::atexit(Lull), StartWorker(); }},
      {"lull_signal",
       [] {
         const Chan<int> signals(1);
         goro::Notify(signals, {SIGALRM});
         alarm(1);
         (void)signals.Recv();
       }},
      {"lull_without_proc",
       [] {
         AwaitThread([] {
           rlimit files{};
           getrlimit(RLIMIT_NOFILE, &files);
           const rlimit none{0, files.rlim_max};
           setrlimit(RLIMIT_NOFILE, &none);
           Lull();
           setrlimit(RLIMIT_NOFILE, &files);
         });
       }},
  };
}

Scenarios FatalErrors() {
  using goro::detail::Fatal;
  return {
      {"overflow", [] { Culprit([] { Recurse(UINT64_MAX); }); }},
      {"throw",
       [] {
         Culprit([] {
           const std::shared_ptr<void> would_hide_it(nullptr, [](void*) { _exit(0); });
           Thrower();
         });
       }},
      {"throw_int", [] { Culprit([] { throw 7; }); }},
      {"before_start", [] { Fatal("early"); }},
      {"in_handler",
       [] {
         std::signal(SIGUSR1, [](int /*signal*/) { Fatal("in a handler"); });
         Culprit([] { raise(SIGUSR1); });
       }},
      {"under_lock",
       [] {
         static goro::detail::BiasedLock lock;
         Culprit([] {
           const goro::detail::Section section(lock);
           std::thread([] {
             goro::Run([] { const goro::detail::Section blocked(lock); });
           }).detach();
           std::this_thread::sleep_for(20ms);
           Fatal("under a lock");
         });
       }},
      {"malloc_held",
       [] {
         // malloc_stats prints with malloc's lock held.
         Culprit([] {
           if (goro::detail::kSanitized) Fatal("in malloc");  // It has its own allocator.
           stderr = fopencookie(
               nullptr, "w",
               {nullptr, [](void*, const char*, size_t) -> ssize_t { Fatal("in malloc"); }, nullptr,
                nullptr});
           std::setvbuf(stderr, nullptr, _IONBF, 0);
           malloc_stats();
         });
       }},
      {"many_at_once",
       [] {
         for (int i = 0; i < 8; ++i) std::thread([] { goro::Sleep(5ms), Fatal("many"); }).detach();
         goro::Sleep(1h);
       }},
      {"beside_exit",
       [] {
         std::array<int, 2> errors{};
         Expect(pipe(errors.data()) == 0 && dup2(errors[1], STDERR_FILENO) >= 0);
         Expect(dup2(errors[0], STDIN_FILENO) >= 0);
         Go([] { Fatal("beside exit"); });
         ReadInput();
       }},
      {"after_printing", [] { std::fputs("buffered", stdout), WaitForever(); }},
      {"ready",
       [] {
         BecomeReady();
         goro::Sleep(1h);
       }},
      {"own_quit",
       [] {
         std::signal(SIGQUIT, [](int /*signal*/) { _exit(7); });
         BecomeReady();
         goro::Sleep(1h);
       }},
      {"trap", [] { BecomeReady(), raise(SIGTRAP); }},
  };
}

Scenarios Traces() {
  return {
      {"ping_pong", [] { PlayPingPong(20'000); }},
      {"scheduler", ExerciseScheduler},
      {"start_and_stop",
       [] {
         Expect(absl::IsFailedPrecondition(goro::StopTrace()));
         Expect(absl::IsNotFound(goro::StartTrace("missing/trace.json")));
         for (const char* path : {"first.json", "second.json"}) {
           Expect(goro::Run([=] { return goro::StartTrace(path); }).ok());
           Expect(absl::IsFailedPrecondition(goro::StartTrace("other.json")));
           PlayPingPong(10);
           Expect(goro::StopTrace().ok());
           PlayPingPong(10);
         }
         Expect(goro::StartTrace("/dev/full").ok());
         Expect(absl::IsResourceExhausted(goro::StopTrace()));
       }},
  };
}

}  // namespace

int main(int argc, char** argv) {
  for (const Scenarios& scenarios : {Deadlocks(), FatalErrors(), Traces(), NetScenarios()}) {
    if (const auto found = scenarios.find(argc == 2 ? argv[1] : ""); found != scenarios.end()) {
      found->second();
      return 0;
    }
  }
  std::fputs("usage: debug_subject SCENARIO\n", stderr);
  return 1;
}
