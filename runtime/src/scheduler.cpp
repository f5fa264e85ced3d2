#include "scheduler.hpp"

#include <algorithm>
#include <climits>

#include "monitor.hpp"
#include "poller.hpp"

namespace goro::detail {

namespace {

constexpr int kFutileCalls = 3;
constexpr Nanos kBriefRun = 20 * kMicrosecond;
constexpr Nanos kDeferral = 50 * kMicrosecond;

}  // namespace

constinit Scheduler scheduler;
constinit ProcessorTable processor_table;

SchedulerLock::~SchedulerLock() {
  scheduler.lock.unlock();
  for (size_t i = 0; i < note_count_; ++i) notes_[i]->Post();
  if (end_nap_) FutexWake(scheduler.nap, INT_MAX);  // A former watcher may be napping there too.
  if (interrupt_poller_) InterruptPoller();
  if (call_starter_) scheduler.starter.Post();
}

void SchedulerLock::Post(Note& note) {
  if (note_count_ == notes_.size()) return note.Post();
  notes_[note_count_++] = &note;
}

void SchedulerLock::Bind(Machine& machine, Processor& processor) {
  machine.processor = &processor;
  processor.machine.store(&machine, kRelaxed);
  processor.state.store(Processor::State::kRunning, kRelaxed);
  processor.turns.store(processor.turns.load(kRelaxed) + 1, kRelaxed);
  scheduler.running.store(scheduler.running.load(kRelaxed) + 1, kRelaxed);
  if (std::exchange(scheduler.monitor_asleep, false)) Post(scheduler.monitor);
}

void SchedulerLock::Unbind(Processor& processor) {
  processor.machine.store(nullptr, kRelaxed);
  processor.Poke();
  scheduler.running.store(scheduler.running.load(kRelaxed) - 1, kRelaxed);
}

bool SchedulerLock::TakeIdle(Machine& machine, Processor* preferred) {
  Processor* processor = preferred != nullptr && scheduler.idle.Remove(preferred)
                             ? preferred
                             : scheduler.idle.PopFront();
  if (processor == nullptr) return false;
  processor->now = ReadClock();  // Time spent idle is not the cost of a turn.
  processor->turns_then = processor->turns.load(kRelaxed) + 1;
  Bind(machine, *processor);
  if (scheduler.idle.empty()) SetWatch(scheduler.watch.state());
  return true;
}

bool SchedulerLock::TakeOrphan(Machine& machine) {
  Processor* processor = scheduler.orphans.PopFront();
  if (processor != nullptr) Bind(machine, *processor);
  return processor != nullptr;
}

bool SchedulerLock::GiveToSuspended(Processor& processor) {
  Machine* machine = scheduler.suspended.PopFront();
  if (machine == nullptr) return false;
  Bind(*machine, processor);
  Post(machine->note);
  return true;
}

void SchedulerLock::GiveToSpare(Processor& processor) {
  if (Machine* machine = scheduler.spares.PopFront()) {
    Bind(*machine, processor);
    Post(machine->note);
  } else {
    processor.state.store(Processor::State::kOrphaned, kRelaxed);
    scheduler.orphans.PushBack(&processor);
    if (scheduler.watch.state() != Watch::State::kVacant) CallWatcher();  // It is a free thread.
  }
  if (scheduler.spares.empty()) CallStarter();
}

void SchedulerLock::MakeIdle(Processor& processor, bool caller_may_watch) {
  const bool first = scheduler.idle.empty();
  processor.state.store(Processor::State::kIdle, kRelaxed);
  scheduler.idle.PushFront(&processor);
  const Watch::State state = scheduler.watch.state();
  if (first) SetWatch(state);
  // While no P was idle, the running ones queued work without calling a sleeping watcher.
  const bool missed =
      (first && scheduler.running.load(kRelaxed) > 0) || !scheduler.global_queue.empty();
  if (state == Watch::State::kAsleep ? missed : !caller_may_watch) CallWatcher();
}

void SchedulerLock::Retire(Processor& processor) {
  processor.state.store(Processor::State::kDead, kRelaxed);
  // Its thread may have been the one to fill a vacant watch.
  if (scheduler.watch.state() == Watch::State::kVacant) CallWatcher();
}

void SchedulerLock::SetWatch(Watch::State state) {
  scheduler.watch.Set(state, !scheduler.idle.empty());
  if (state == Watch::State::kVacant) scheduler.watcher.store(nullptr, kRelaxed);
}

void SchedulerLock::MakeWatcher(Machine& machine) {
  scheduler.watcher_owed = false;
  scheduler.watcher.store(&machine, kRelaxed);
  SetWatch(Watch::State::kAwake);
}

void SchedulerLock::CallWatcher() {
  const bool vacant = scheduler.watch.state() == Watch::State::kVacant;
  if (scheduler.idle.empty() && (vacant || scheduler.orphans.empty())) return;
  switch (scheduler.watch.state()) {
    case Watch::State::kAwake:
      return;
    case Watch::State::kNapping:
      scheduler.nap.fetch_add(1, kRelaxed);
      end_nap_ = true;
      break;
    case Watch::State::kAsleep:
      interrupt_poller_ = true;
      break;
    case Watch::State::kVacant:
      if (Machine* machine = scheduler.spares.PopFront()) {
        MakeWatcher(*machine);
        Post(machine->note);
      } else {
        scheduler.watcher_owed = true;
      }
      if (scheduler.spares.empty()) CallStarter();
      break;
  }
  SetWatch(Watch::State::kAwake);
}

void SchedulerLock::PushGlobal(Goroutine* goroutine) {
  scheduler.global_queue.PushBack(goroutine);
  scheduler.global_reserved_until.store(0, kRelaxed);
  CallWatcher();
}

void CallWatcher() {
  SchedulerLock lock;
  if (scheduler.watch.state() != Watch::State::kNapping) lock.CallWatcher();
}

void CallWatcherForOwnWork(Processor& processor) {
  if (processor.called_at == 0) {
    processor.called_at = ReadClock();
    if (scheduler.watch.state() != Watch::State::kVacant) processor.futile_calls = 0;
    if (processor.futile_calls == kFutileCalls) {
      return HurryMonitor(processor.called_at + kDeferral);
    }
  } else if (processor.futile_calls == kFutileCalls && processor.queue.size() == 1 &&
             scheduler.watch.state() == Watch::State::kVacant &&
             ReadClock() < processor.called_at + kBriefRun) {
    return;
  }
  CallWatcher();
}

void ReviewCall(Processor& processor) {
  if (processor.called_at == 0) return;
  const bool futile = processor.now - std::exchange(processor.called_at, 0) < kBriefRun;
  if (futile && processor.futile_calls == kFutileCalls) UnhurryMonitor();
  processor.futile_calls = futile ? std::min(processor.futile_calls + 1, kFutileCalls) : 0;
}

}  // namespace goro::detail
