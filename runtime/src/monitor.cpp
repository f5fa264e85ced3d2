// Users call read, libpq and std::mutex directly, so a blocked M has to be noticed from outside: it
// is in the same turn as at the last look, has used little CPU, and is asleep in the kernel. If
// other work waits, its P is taken (see lease.hpp) and passed on.
//
// A suspended thread may hold any lock, so the monitor neither allocates nor starts threads.
#include "monitor.hpp"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "exit.hpp"
#include "handoff.hpp"
#include "housekeeping.hpp"
#include "poller.hpp"
#include "scheduler.hpp"
#include "settings.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

constexpr Nanos kShortestPeriod = 20 * kMicrosecond;
constexpr Nanos kBusyPeriod = 2 * kMillisecond;
constexpr Nanos kIdleBeforeSleep = 100 * kMillisecond;
// After this long a turn may be preempted.
constexpr Nanos kLongTurn = 3 * kMillisecond;
// A thread that computes this long without being preempted loses its P, and runs on without one.
constexpr Nanos kTurnWithoutTicks = 5 * kMillisecond;
constexpr Nanos kTurnDespiteTicks = 50 * kMillisecond;  // The program has taken over the signal.
// A thread blocked for this long loses its P though nothing waits, so that the monitor can sleep.
constexpr Nanos kLongBlock = 10 * kMillisecond;
// A thread that is asleep inside the runtime for this long waits for a suspended thread's lock.
constexpr Nanos kStuckInside = 5 * kMillisecond;
// Longer than it takes to start a thread.
constexpr Nanos kLastingShortage = 10 * kMillisecond;

int timer_fd = -1;  // Set once.
Atomic<Nanos> planned_look{0};

void SleepUntilNextLook(Nanos period) {
  planned_look.store(ReadClock() + period, kRelaxed);
  UnhurryMonitor();
  uint64_t expirations = 0;
  if (read(timer_fd, &expirations, sizeof(expirations)) < 0 && errno != EINTR) {
    FatalSystemError("the monitor's timer (was its descriptor closed?)");
  }
}

// What the monitor saw of one P at its last look.
struct Sighting {
  uint64_t turns = 0;
  Nanos turn_start = 0;
  const Machine* machine = nullptr;
  Nanos time = 0;
  Nanos cpu = 0;
  Nanos turn_start_cpu = 0;
};

// Where /proc cannot be read, a thread that is only waiting for a core counts as asleep too.
bool IsAsleep(const Machine& machine) {
  std::array<char, 64> buffer{};
  absl::SNPrintF(buffer.data(), buffer.size(), "/proc/self/task/%d/stat",
                 machine.tid.load(kRelaxed));
  const std::string_view stat = ReadSmallFile(buffer.data(), buffer);
  const size_t name_end = stat.rfind(") ");
  return name_end == std::string_view::npos || !stat.substr(name_end).starts_with(") R");
}

bool WorkWaits(const Processor& processor, Nanos now) {
  if (Retiring(processor)) return true;
  return scheduler.idle.empty() && (!processor.queue.empty() || !scheduler.suspended.empty() ||
                                    HasOutsideWork(processor, now));
}

// Busy Ps do not steal, so their backlog is a use for a P that is only blocked.
bool AnyBacklog() {
  return scheduler.idle.empty() &&
         std::ranges::any_of(AllProcessors(), [](Processor* p) { return !p->queue.empty(); });
}

class Monitor {
 public:
  [[noreturn]] void Run() {
    Nanos period = kShortestPeriod;
    Nanos last_active = ReadClock();
    while (true) {
      SleepUntilNextLook(period);
      const Nanos now = ReadClock();
      bool alert = false;
      for (Processor* processor : AllProcessors()) {
        if (sightings_[processor->id].turns != processor->turns.load(kRelaxed)) last_active = now;
        alert = Look(*processor, now) || alert;
      }
      const bool busy = scheduler.running.load(kRelaxed) > 0;
      if (busy && scheduler.watch.state() == Watch::State::kVacant && !scheduler.idle.empty()) {
        CallWatcher();
      }
      if (CoverForMissingThreads(now)) last_active = now;
      if (WatchOverExit(now) || busy) last_active = now;
      period = alert ? kShortestPeriod
                     : std::min(period + period / 2, busy ? kBusyPeriod : kLongestMonitorPeriod);
      if (now - last_active > kIdleBeforeSleep) SleepUntilNeeded();
    }
  }

 private:
  // Timers and sockets wake plain threads too, which must not have to wait for an M. Returns
  // whether a P or the watch lacks one.
  bool CoverForMissingThreads(Nanos now) {
    const bool unwatched = scheduler.watch.state() == Watch::State::kAwake &&
                           scheduler.watcher.load(kRelaxed) == nullptr;
    const bool missing = unwatched || !scheduler.orphans.empty();
    short_since_ = missing ? std::min(short_since_, now) : kNever;
    if (!missing || now - short_since_ < kLastingShortage) return missing;
    for (Processor* processor : AllProcessors()) processor->timers.Fire(self_, now);
    WakeList woken;
    if (PollerInUse()) Poll(self_, woken);
    woken.WakeAll(self_);
    return true;
  }

  // Returns true if the P is worth another look soon.
  bool Look(Processor& processor, Nanos now) {
    Sighting& last = sightings_[processor.id];
    Machine* machine = processor.machine.load(kRelaxed);
    const uint64_t turns = processor.turns.load(kRelaxed);
    const Nanos cpu = machine != nullptr ? ReadClock(machine->cpu_clock.load(kRelaxed)) : 0;
    const bool same_machine = machine == last.machine;
    const bool same_turn = same_machine && turns == last.turns;
    const bool computing = same_machine && 2 * (cpu - last.cpu) >= now - last.time;
    last = {.turns = turns,
            .turn_start = same_turn ? last.turn_start : now,
            .machine = machine,
            .time = now,
            .cpu = cpu,
            .turn_start_cpu = same_turn ? last.turn_start_cpu : cpu};
    if (machine == nullptr) return false;
    if (same_turn) processor.Poke();
    const Nanos computed = cpu - last.turn_start_cpu;
    if (computed >= kLongTurn && EndLongTurn(processor, *machine, last, now)) return true;
    if (computing) return false;
    const bool wanted =
        now - last.turn_start > kLongBlock || WorkWaits(processor, now) || AnyBacklog();
    if (!wanted || !IsAsleep(*machine)) return false;
    if (!same_turn) return true;
    if (!machine->lease.inside()) {
      Retake(processor, *machine, TraceEvent::kHandOff);
      return true;
    }
    if (now - last.turn_start > kStuckInside) ReleaseOneSuspended();
    return false;
  }

  bool EndLongTurn(Processor& processor, Machine& machine, const Sighting& seen, Nanos now) {
    if (!GetSettings().preempt) return false;
    processor.spent_turn.store(seen.turns, kRelaxed);
    if (!WorkWaits(processor, now)) return false;
    machine.lease.Raise(Lease::kPreempt);
    const Nanos limit = machine.has_ticks.load(kRelaxed) ? kTurnDespiteTicks : kTurnWithoutTicks;
    return seen.cpu - seen.turn_start_cpu >= limit &&
           Retake(processor, machine, TraceEvent::kPreempt);
  }

  bool Retake(Processor& processor, Machine& machine, TraceEvent why) {
    const bool taken =
        machine.lease.Take([&] { return processor.machine.load(kRelaxed) == &machine; });
    if (!taken) return false;
    (why == TraceEvent::kHandOff ? scheduler.handoffs : scheduler.preemptions)
        .fetch_add(1, kRelaxed);
    Trace(self_, why, &processor, nullptr);
    // The thread may be blocked on a lock that a suspended one holds. But without ticks nothing
    // else serves the P's own queue, so there the two take turns.
    const bool own_turn = !machine.has_ticks.load(kRelaxed) && self_.Random(2) == 0;
    PassOn(self_, processor, own_turn ? Precedence::kOwnWork : Precedence::kSuspended);
    return true;
  }

  // It runs without a P until its next tick.
  static void ReleaseOneSuspended() {
    SchedulerLock lock;
    if (Machine* machine = scheduler.suspended.PopFront()) lock.Post(machine->note);
  }

  static void SleepUntilNeeded() {
    {
      const SchedulerLock lock;
      if (scheduler.running.load(kRelaxed) > 0) return;
      scheduler.monitor_asleep = true;
    }
    scheduler.monitor.Wait();
  }

  Machine& self_ = *CurrentMachine();
  Nanos short_since_ = kNever;
  std::array<Sighting, kMaxProcs> sightings_{};
};

}  // namespace

void InitMonitor() {
  timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
  if (timer_fd < 0) FatalSystemError("cannot start the monitor");
}

void RunMonitor() { Monitor().Run(); }

void HurryMonitor(Nanos time) { SetTimerFd(timer_fd, time); }
void UnhurryMonitor() { SetTimerFd(timer_fd, planned_look.load(kRelaxed)); }

}  // namespace goro::detail
