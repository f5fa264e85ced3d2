// What all Ps share: who is idle, who waits for whom, and the global queue. None of it is touched
// by a P that has work of its own, other than reading.
//
// Invariants, under the lock:
// - A P is idle only if no thread is suspended.
// - If a P is idle there is a watcher, except briefly after the watcher took the only running P.
// - A thread is spare only if no P is orphaned and no watcher is owed.
//
// Lock order: timer heap; channel or other primitive; run queue; this lock; pools. The last two are
// std::mutexes whose holders take no BiasedLock, so they may be taken under a bias. The preemption
// handler takes this one too, which is safe as it acts only outside the runtime.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>

#include "machine.hpp"
#include "processor.hpp"
#include "watch.hpp"

namespace goro::detail {

struct Scheduler {
  alignas(128) Watch watch;

  alignas(128) std::mutex lock;  // Guards all that follows. The lists' sizes are hints without it.
  CountedList<Goroutine> global_queue;     // From threads that have no P.
  Atomic<Nanos> global_reserved_until{0};  // Until then it is for the Ps that are running.
  CountedList<Processor> idle;
  CountedList<Processor> orphans;
  CountedList<Machine> spares;     // Asleep, with nothing to run.
  CountedList<Machine> suspended;  // Each keeps a goroutine on its thread, and waits for a P.
  Atomic<int> running{0};          // Ps that a thread holds.

  Atomic<Machine*> watcher{nullptr};  // Null too while one is owed.
  bool watcher_owed = false;          // The next free thread becomes the watcher.
  bool watcher_in_poller = false;
  Atomic<uint32_t> nap{0};  // The futex on which it naps.

  int threads = 0;  // Ms, those that are starting included.
  int starting = 0;
  int max_threads = 10'000;
  Note starter;

  bool monitor_asleep = false;
  Note monitor;

  Atomic<uint64_t> handoffs{0};
  Atomic<uint64_t> preemptions{0};
};

extern Scheduler scheduler;

// Holds the scheduler's lock. Its methods are the moves that can be made under it. The threads that
// they wake are woken after it is released, since a wake-up takes microseconds.
class SchedulerLock {
 public:
  SchedulerLock() { scheduler.lock.lock(); }
  SchedulerLock(const SchedulerLock&) = delete;
  SchedulerLock& operator=(const SchedulerLock&) = delete;
  ~SchedulerLock();

  // Gives `machine` an idle P: `preferred`, if that is idle. Returns false if there is none.
  bool TakeIdle(Machine& machine, Processor* preferred = nullptr);

  // Gives `machine` a P that waits for a thread. Returns false if there is none.
  bool TakeOrphan(Machine& machine);

  // Parts a running P from its thread. One of the four calls below must follow.
  void Unbind(Processor& processor);
  bool GiveToSuspended(Processor& processor);  // False, and nothing done, if there is none.
  void GiveToSpare(Processor& processor);      // Orphans it if there is none.
  // Its queue must be empty. `caller_may_watch`: the caller goes on to look for a role.
  void MakeIdle(Processor& processor, bool caller_may_watch);
  void Retire(Processor& processor);

  // Has a watcher look for work soon, if a P is idle. It takes an orphaned one too.
  void CallWatcher();

  void SetWatch(Watch::State state);
  void MakeWatcher(Machine& machine);
  void PushGlobal(Goroutine* goroutine);

  // Has the starter see whether more threads are needed.
  void CallStarter() { call_starter_ = true; }

  void Post(Note& note);

 private:
  void Bind(Machine& machine, Processor& processor);

  std::array<Note*, 3> notes_{};
  size_t note_count_ = 0;
  bool call_starter_ = false;
  bool end_nap_ = false;
  bool interrupt_poller_ = false;
};

// When an idle P should take from the global queue.
inline Nanos GlobalQueueRipeAt() {
  return scheduler.global_queue.empty() ? kNever : scheduler.global_reserved_until.load(kRelaxed);
}

// Has a watcher look soon, unless it will by itself.
void CallWatcher();

// A goroutine often wakes another and parks, and the P is idle again before a watcher could arrive.
// After that has happened a few times, the call is left to the monitor, a moment later. Setting and
// resetting its timer costs far less than waking a thread.
void CallWatcherForOwnWork(Processor& processor);
void ReviewCall(Processor& processor);  // When the P has run out of work.

// Lets a goroutine run that is not to go on the caller's P: on its own thread, or on any other P.
void ScheduleElsewhere(Goroutine& goroutine);

// Call this after queueing a goroutine on the caller's own P.
inline void AnnounceWork(Processor& processor) {
  if (scheduler.watch.WantsCall()) [[unlikely]]
    CallWatcherForOwnWork(processor);
}

}  // namespace goro::detail
