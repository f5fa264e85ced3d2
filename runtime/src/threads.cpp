// Starting a thread allocates, which neither a P nor the monitor may do, so one thread does it for
// all. It keeps one M more than is needed, for the next hand-off.
#include "threads.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstring>

#include "exit.hpp"
#include "janitor.hpp"
#include "loop.hpp"
#include "monitor.hpp"
#include "overflow.hpp"
#include "preempt.hpp"
#include "scheduler.hpp"

namespace goro {
namespace detail {
namespace {

constexpr Nanos kRetryPeriod = 10 * kMillisecond;

sigset_t machine_mask;  // Set once.

// Returns 0 or an errno.
int StartThread(void* (*run)(void*), void* argument = nullptr) {
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, run, argument);
  if (error == 0) pthread_detach(thread);
  return error;
}

Machine& BecomeRuntimeThread(const char* name, Machine::State state) {
  pthread_setname_np(pthread_self(), name);
  prctl(PR_SET_TIMERSLACK, kMicrosecond);  // The default would add 50 us to every nap.
  Machine& machine = AttachMachine(state);
  (void)machine.lease.Enter();
  return machine;
}

void* RunMachine(void* /*unused*/) {
  Machine& machine = BecomeRuntimeThread("goro-m", Machine::State::kResting);
  AttachSignalStack(machine);
  StartTicks(machine);
  pthread_sigmask(SIG_SETMASK, &machine_mask, nullptr);
  {
    const ExitHook hook;
    machine.starting = true;
    RunSchedulerLoop(machine);
  }
  StopTicks(machine);
  DetachSignalStack(machine);
  machine.lease.Leave();
  DetachMachine(machine);
  return nullptr;
}

// Work has waited at the limit. The starter may get to say so only after the limit has been raised.
Atomic<bool> limit_reached{false};

// Whether a thread is wanted and allowed. Under the scheduler's lock.
bool ReviewThreads() {
  const int64_t waiting = scheduler.orphans.size() + (scheduler.watcher_owed ? 1 : 0);
  if (scheduler.spares.size() + scheduler.starting > waiting) return false;
  if (scheduler.threads < scheduler.max_threads) return true;
  if (waiting > scheduler.starting) limit_reached.store(true, kRelaxed);
  return false;
}

bool ClaimThread() {
  const SchedulerLock lock;
  if (!ReviewThreads()) return false;
  ++scheduler.threads;
  ++scheduler.starting;
  return true;
}

[[noreturn]] void RunStarter() {
  bool warned_of_limit = false;
  bool warned_of_failure = false;
  while (true) {
    const bool claimed = ClaimThread();
    if (limit_reached.load(kRelaxed) && !std::exchange(warned_of_limit, true)) {
      Warn("the thread limit is reached; work waits until a thread is free (see SetMaxThreads)");
    }
    if (!claimed) {
      scheduler.starter.Wait();
    } else if (const int error = StartThread(RunMachine); error != 0) {
      if (!std::exchange(warned_of_failure, true)) {
        Warn("cannot start a thread (%s); work waits while goro keeps trying",
             strerrordesc_np(error));
      }
      {
        const SchedulerLock lock;
        --scheduler.threads;
        --scheduler.starting;
      }
      SleepThread(kRetryPeriod);
    }
  }
}

struct Service {
  const char* name;
  void (*run)();
};

void StartService(Service& service) {
  const auto run = [](void* address) -> void* {
    const Service& self = *static_cast<Service*>(address);
    BecomeRuntimeThread(self.name, Machine::State::kService);
    self.run();
    return nullptr;
  };
  // A shortage may pass; but without these threads nothing can run at all.
  for (int tries = 0; (errno = StartThread(run, &service)) != 0; ++tries) {
    if (tries == 100) FatalSystemError("cannot start the runtime's threads");
    SleepThread(kRetryPeriod);
  }
}

}  // namespace

void StartThreads() {
  InitMonitor();
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &original);
  machine_mask = original;
  sigdelset(&machine_mask, SIGURG);
  sigdelset(&machine_mask, SIGSEGV);
  static std::array services{Service{"goro-starter", RunStarter},
                             Service{"goro-monitor", RunMonitor},
                             Service{"goro-janitor", RunJanitor}};
  for (Service& service : services) StartService(service);
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
}

}  // namespace detail

int SetMaxThreads(int n) {
  const detail::Entry entry;
  detail::SchedulerLock lock;
  if (n < 1) return detail::scheduler.max_threads;
  detail::ReviewThreads();
  lock.CallStarter();
  return std::exchange(detail::scheduler.max_threads, n);
}

}  // namespace goro
