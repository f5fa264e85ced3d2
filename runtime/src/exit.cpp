#include "exit.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <string>

#include "handoff.hpp"
#include "pause.hpp"
#include "scheduler.hpp"

namespace goro::detail {
namespace {

// How long exit waits for goroutines to stop. Those that are blocked never do.
constexpr Nanos kStopWait = 20 * kMillisecond;
constexpr Nanos kStuckWait = 20 * kMillisecond;
constexpr Nanos kStuckWaitWithoutProc = kSecond;

Atomic<bool> started{false};
Atomic<bool> forked{false};
Atomic<const Machine*> exiter{nullptr};
Atomic<uint32_t> stopped{0};  // A futex.
Atomic<bool> exiter_parked{false};

void Resume() {
  stopped.store(0);
  FutexWake(stopped, INT_MAX);
}

// Sequential consistency pairs with ResumeUnlessExiting: an M is seen busy, or sees `stopped`.
void Stop() {
  stopped.store(1);
  for (Machine* m = FirstMachine(); m != nullptr; m = m->next_made) m->lease.Raise(Lease::kStop);
  const Nanos deadline = ReadClock() + kStopWait;
  for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
    while (m->state.load() == Machine::State::kBusy && ReadClock() < deadline) {
      SleepThread(20 * kMicrosecond);
    }
  }
}

void BeginExit() {
  if (!started.load(kAcquire) || InForkedChild() || exiter.load() != nullptr) return;
  const Entry entry;
  Machine& machine = AsMachine(entry.thread());
  const Machine* none = nullptr;
  if (!exiter.compare_exchange_strong(none, &machine)) return;
  // The rest of exit must stay on this thread, even if it waits.
  if (!machine.plain()) ActAsPlainThread(machine);
  HandOff(machine);
  if (SchedulerLock lock; std::exchange(scheduler.monitor_asleep, false)) {
    lock.Post(scheduler.monitor);
  }
  Stop();
}

struct ExitTrigger {
  ExitTrigger() = default;
  ExitTrigger(const ExitTrigger&) = delete;
  ExitTrigger& operator=(const ExitTrigger&) = delete;
  ~ExitTrigger() {
    if (armed) BeginExit();
  }

  bool armed = false;
};

thread_local ExitTrigger trigger;

// Before the user's statics, so that the main thread's own thread_locals are destroyed first.
[[gnu::constructor(101)]] void ArmMainThread() { trigger.armed = gettid() == getpid(); }

}  // namespace

void InitExit() {
  std::atexit(BeginExit);  // For exit on any other plain thread.
  pthread_atfork(nullptr, nullptr, [] {
    forked.store(true, kRelaxed);
    if (Thread* thread = CurrentThread()) thread->lease.Raise(Lease::kForked);
  });
  started.store(true, kRelease);
}

ExitHook::ExitHook() { trigger.armed = true; }
ExitHook::~ExitHook() { trigger.armed = false; }

void ResumeUnlessExiting(Machine& machine) {
  if (machine.plain()) return HonourPause(machine);
  while (true) {
    machine.state.store(Machine::State::kBusy);
    HonourPause(machine);
    if (exiter.load() != nullptr) machine.lease.Raise(Lease::kStop);  // It may be a new thread.
    if (stopped.load() == 0) return;
    machine.state.store(Machine::State::kResting);
    FutexWait(stopped, 1);
  }
}

ExitPause::ExitPause(const Machine& machine) : exiting_(exiter.load(kRelaxed) == &machine) {
  if (!exiting_) return;
  exiter_parked.store(true);
  Resume();
}

ExitPause::~ExitPause() {
  if (!exiting_) return;
  exiter_parked.store(false);
  Stop();
}

bool WatchOverExit(Nanos now) {
  static Nanos stuck_since = kNever;
  static bool resumed = false;
  const Machine* machine = exiter.load();
  if (machine == nullptr) return false;
  const std::optional<int> call = SystemCallOf(machine->tid.load(kRelaxed));
  const bool on_futex = call == SYS_futex;
  if (!call || on_futex) {
    stuck_since = std::min(stuck_since, now);
    // It is looked at again each time, so that a stop which raced with its waiting is undone.
    if (exiter_parked.load() ||
        now - stuck_since > (on_futex ? kStuckWait : kStuckWaitWithoutProc)) {
      resumed = true;
      Resume();
    }
  } else {
    stuck_since = kNever;
    if (std::exchange(resumed, false) && !exiter_parked.load()) stopped.store(1);
  }
  return true;
}

bool InForkedChild() { return forked.load(kRelaxed); }

void RefuseForkedChild() {
  WriteToStderr(
      "fatal error: goro cannot be used in the child of a fork; call exec, or fork before the "
      "first use\n");
  _exit(2);
}

}  // namespace goro::detail
