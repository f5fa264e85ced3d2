#include "stats.hpp"

#include <string>

#include "scheduler.hpp"
#include "settings.hpp"

namespace goro {
namespace detail {
namespace {

// Ends are read first. Each was preceded by its spawn, so the difference is never too small.
void CountGoroutines(Stats& stats) {
  uint64_t ended = 0;
  for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
    ended += m->ended.load(kAcquire);
  }
  for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
    stats.spawned += m->spawned.load(kAcquire);
  }
  stats.goroutines = static_cast<int64_t>(stats.spawned - ended);
}

void ReadSharedState(Stats& stats) {
  const SchedulerLock lock;
  stats.procs = Procs();
  stats.idle_procs = static_cast<int>(scheduler.idle.size());
  stats.threads = scheduler.threads;
  stats.idle_threads = static_cast<int>(scheduler.spares.size()) +
                       (scheduler.watcher.load(kRelaxed) != nullptr ? 1 : 0);
  stats.suspended_threads = static_cast<int>(scheduler.suspended.size());
  stats.global_queue = scheduler.global_queue.size();
  stats.handoffs = scheduler.handoffs.load(kRelaxed);
  stats.preemptions = scheduler.preemptions.load(kRelaxed);
}

// It allocates, so on a P it must be outside the runtime.
void ReadProcessors(Stats& stats) {
  for (const Processor* processor : AllProcessors()) {
    stats.steals += processor->steals.load(kRelaxed);
    const Processor::State state = processor->state.load(kRelaxed);
    if (state == Processor::State::kDead) continue;
    using State = ProcStats::State;
    stats.per_proc.push_back({.state = Retiring(*processor)               ? State::kRetiring
                                       : state == Processor::State::kIdle ? State::kIdle
                                       : state == Processor::State::kRunning
                                           ? State::kRunning
                                           : State::kWaitingForThread,
                              .queued = processor->queue.size(),
                              .timers = processor->timers.size(),
                              .switches = processor->turns.load(kRelaxed)});
  }
}

}  // namespace

void PrintSchedulerTrace() {
  static const Nanos start = ReadClock() - GetSettings().schedtrace_period;
  constexpr std::array kStateNames{"idle", "running", "threadless", "retiring"};
  Stats stats;
  ReadSharedState(stats);
  ReadProcessors(stats);
  CountGoroutines(stats);
  std::string line = absl::StrFormat(
      "SCHED %dms: gomaxprocs=%d idleprocs=%d threads=%d idlethreads=%d suspended=%d "
      "goroutines=%d runqueue=%d steals=%d handoffs=%d preemptions=%d",
      (ReadClock() - start) / kMillisecond, stats.procs, stats.idle_procs, stats.threads,
      stats.idle_threads, stats.suspended_threads, stats.goroutines, stats.global_queue,
      stats.steals, stats.handoffs, stats.preemptions);
  int id = 0;
  for (const ProcStats& proc : stats.per_proc) {
    absl::StrAppendFormat(&line, " P%d=%s/%d", id++, kStateNames[static_cast<size_t>(proc.state)],
                          proc.queued);
  }
  WriteToStderr(line + "\n");
}

}  // namespace detail

int64_t NumGoroutine() {
  Stats stats;
  detail::CountGoroutines(stats);
  return stats.goroutines;
}

Stats ReadStats() {
  Stats stats;
  {
    const detail::Entry entry;
    detail::ReadSharedState(stats);
  }
  detail::ReadProcessors(stats);
  detail::CountGoroutines(stats);
  return stats;
}

}  // namespace goro
