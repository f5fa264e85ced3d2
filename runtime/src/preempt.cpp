#include "preempt.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "exit.hpp"
#include "goro/detail/sanitizers.hpp"
#include "handoff.hpp"
#include "housekeeping.hpp"
#include "scheduler.hpp"
#include "settings.hpp"
#include "signal_chain.hpp"
#include "steer.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

// Rounded up to the kernel's tick. A goroutine is preempted at its second in a row.
constexpr Nanos kTickPeriod = 3 * kMillisecond;
// How long a P then runs other goroutines before it returns to a suspended one.
constexpr Nanos kHeadStart = 2 * kMillisecond;
// For each this many suspended threads, one more of them runs before any goroutine that might join
// them; but only so many, or endless loops would starve the rest.
constexpr int64_t kCrowd = 48;
constexpr int64_t kMostResumesInARow = 4;

bool ticks_are_safe = false;  // Set once.
SignalChain chain;

// CONFIG_POSIX_CPU_TIMERS_TASK_WORK. Older kernels raise the signal inside system calls too.
bool KernelDefersCpuTimers() {
#if defined(__x86_64__)
  const char* first = "5.10";
#elif defined(__aarch64__)
  const char* first = "5.16";
#else
  const char* first = "6.6";
#endif
  utsname system{};
  return uname(&system) == 0 && strverscmp(system.release, first) >= 0;
}

bool TurnIsSpent(const Processor& processor) {
  return processor.spent_turn.load(kRelaxed) == processor.turns.load(kRelaxed);
}

// Returns whether the running goroutine was running at the last tick too.
bool CountTick(Processor& processor) {
  processor.Poke();
  if (TurnIsSpent(processor)) return true;
  processor.spent_turn.store(processor.turns.load(kRelaxed), kRelaxed);
  return false;
}

void OnTick(Machine& machine) {
  // A Mutex takes its bias without entering the runtime.
  if (machine.lease.inside() || machine.bias.busy()) {
    if (machine.processor != nullptr && CountTick(*machine.processor)) {
      machine.lease.Raise(Lease::kPreempt);
    }
    return;
  }
  if (machine.lease.Enter() && machine.lease.Settle()) machine.processor = nullptr;
  if (machine.lease.Has(Lease::kStop)) ResumeUnlessExiting(machine);
  if (machine.processor == nullptr || CountTick(*machine.processor)) Preempt(machine);
  machine.lease.Leave();
}

void OnSignal(int signal, siginfo_t* info, void* context) {
  if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &chain) {
    chain.Forward(signal, info, context);
    return;
  }
  const KeepErrno keep;
  if (Machine* machine = CurrentMachine(); machine != nullptr && !machine->plain()) {
    OnTick(*machine);
  }
}

// Passes the P on and queues the machine for another, unless nobody can use it.
bool StepAside(Machine& machine) {
  Processor& processor = *machine.processor;
  if (!scheduler.idle.empty()) {
    // An idle P can take whatever waits, provided that somebody is watching for it.
    if (scheduler.watch.state() == Watch::State::kVacant) CallWatcher();
    return false;
  }
  const bool outside_work = HasOutsideWork(processor, ReadClock());
  if (!outside_work && processor.queue.empty() && scheduler.suspended.empty()) return false;

  SchedulerLock lock;
  if (!scheduler.idle.empty()) return false;
  const bool crowded = processor.resumes_in_a_row <
                       std::min(scheduler.suspended.size() / kCrowd, kMostResumesInARow);
  // Only a thread that exists will do: this one may hold a lock that starting another needs.
  const bool to_spare =
      (outside_work || (!processor.queue.empty() && !crowded)) && !scheduler.spares.empty();
  if (!to_spare && scheduler.suspended.empty()) return false;
  Trace(machine, TraceEvent::kPreempt);
  machine.processor = nullptr;
  lock.Unbind(processor);
  processor.resumes_in_a_row = crowded ? processor.resumes_in_a_row + 1 : 0;
  if (to_spare) {
    processor.head_start = crowded ? 0 : kHeadStart;
    lock.GiveToSpare(processor);
  } else {
    lock.GiveToSuspended(processor);
  }
  SteerToThisCore(processor);
  scheduler.suspended.PushBack(&machine);
  scheduler.preemptions.fetch_add(1, kRelaxed);
  return true;
}

}  // namespace

void InitPreemption() {
  // ThreadSanitizer holds signals back until the next call that it intercepts.
  ticks_are_safe = GetSettings().preempt && !kThreadSanitizer && KernelDefersCpuTimers();
  if (ticks_are_safe) chain.Install(SIGURG, OnSignal);
}

void StartTicks(Machine& machine) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event.sigev_value.sival_ptr = &chain;
  event._sigev_un._tid = gettid();
  const bool made =
      ticks_are_safe && timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &machine.tick_timer) == 0;
  const itimerspec setting{ToTimespec(kTickPeriod), ToTimespec(kTickPeriod)};
  const bool set = made && timer_settime(machine.tick_timer, 0, &setting, nullptr) == 0;
  if (made && !set) timer_delete(machine.tick_timer);
  machine.has_ticks.store(set, kRelaxed);
}

void StopTicks(Machine& machine) {
  if (machine.has_ticks.exchange(false, kRelaxed)) timer_delete(machine.tick_timer);
}

void Preempt(Machine& machine) {
  const KeepErrno keep;
  if (machine.processor != nullptr && Retiring(*machine.processor)) {
    Trace(machine, TraceEvent::kPreempt);
    HandOff(machine);
  }
  if (machine.processor == nullptr) {
    AwaitProcessor(machine);
  } else if (StepAside(machine)) {
    Rest(machine);
    Trace(machine, TraceEvent::kRun);
  } else {
    return;
  }
  // It has had a long turn already, so the next tick may end this one.
  if (Processor* processor = machine.processor) {
    processor->spent_turn.store(processor->turns.load(kRelaxed), kRelaxed);
  }
}

void PreemptIfSpent(Machine& machine) {
  machine.lease.Clear(Lease::kPreempt);
  if (machine.processor != nullptr && TurnIsSpent(*machine.processor)) Preempt(machine);
}

}  // namespace goro::detail
