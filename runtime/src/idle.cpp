#include "idle.hpp"

#include "exit.hpp"
#include "scheduler.hpp"
#include "steer.hpp"
#include "watcher.hpp"

namespace goro::detail {
namespace {

constexpr Nanos kSpareLifetime = 5 * kSecond;
// Enough for a running P to reach its next housekeeping.
constexpr Nanos kReservation = 100 * kMicrosecond;

// A napping watcher polls no socket, so a thread that is awake anyway takes its place.
bool WatcherNeeded() {
  const Watch::State state = scheduler.watch.state();
  return scheduler.watcher_owed || (!scheduler.idle.empty() && (state == Watch::State::kVacant ||
                                                                state == Watch::State::kNapping));
}

// Sleeps until it is given a P or the watch. One spare always stays, for the preemption handler.
bool SleepAsSpare(Machine& machine) {
  while (!machine.note.Wait(ReadClock() + kSpareLifetime)) {
    const SchedulerLock lock;
    const bool surplus = scheduler.spares.size() > 1 || scheduler.threads > scheduler.max_threads;
    if (surplus && scheduler.spares.Remove(&machine)) {
      --scheduler.threads;
      return false;
    }
  }
  return true;
}

void Release(SchedulerLock& lock, Machine& machine) {
  Processor& processor = *std::exchange(machine.processor, nullptr);
  lock.Unbind(processor);
  if (lock.GiveToSuspended(processor)) return;
  const bool free = scheduler.orphans.empty();
  lock.MakeIdle(processor, free);
  if (free && WatcherNeeded()) lock.MakeWatcher(machine);
}

}  // namespace

void GoIdle(Machine& machine) {
  SchedulerLock lock;
  if (scheduler.global_queue.empty() && !Retiring(*machine.processor)) Release(lock, machine);
}

bool Retreat(Machine& machine) {
  Processor& processor = *machine.processor;
  GoroutineList all = processor.queue.TakeAll(machine.bias);
  SchedulerLock lock;
  while (Goroutine* goroutine = all.PopFront()) scheduler.global_queue.PushBack(goroutine);
  if (scheduler.running.load(kRelaxed) < 2 || Retiring(processor)) return false;
  scheduler.global_reserved_until.store(processor.now + kReservation, kRelaxed);
  Release(lock, machine);
  return true;
}

bool WaitForWork(Machine& machine) {
  machine.state.store(Machine::State::kResting, kRelaxed);
  while (machine.processor == nullptr) {
    if (scheduler.watcher.load(kRelaxed) == &machine) {
      WatchForWork(machine);
      continue;
    }
    {
      SchedulerLock lock;
      // A thread that has just started was counted as the next spare.
      if (std::exchange(machine.starting, false)) {
        --scheduler.starting;
        lock.CallStarter();
      }
      if (lock.TakeOrphan(machine)) break;
      if (WatcherNeeded()) {
        lock.MakeWatcher(machine);
        continue;
      }
      scheduler.spares.PushFront(&machine);
    }
    if (!SleepAsSpare(machine)) return false;
    EndSteering(machine);
  }
  ResumeUnlessExiting(machine);
  return true;
}

}  // namespace goro::detail
