// The watcher spins while work is likely to turn up at once, naps while some P is switching so
// fast that being called for each wake would cost more, and otherwise sleeps in the poller.
#include "watcher.hpp"

#include <algorithm>

#include "monitor.hpp"
#include "poller.hpp"
#include "scheduler.hpp"
#include "steal.hpp"

namespace goro::detail {
namespace {

constexpr Nanos kSpin = 50 * kMicrosecond;
// Each look costs the Ps that are looked at a cache miss.
constexpr Nanos kLookPeriod = 500;
constexpr Nanos kShortestNap = 30 * kMicrosecond;
constexpr Nanos kLongestNap = 250 * kMicrosecond;
// A running P has this long to fire its own timers, and to poll.
constexpr Nanos kTimerGrace = 30 * kMicrosecond;
constexpr Nanos kPollGrace = 30 * kMicrosecond;

struct NextTimer {
  Nanos when = kNever;
  Processor* owner = nullptr;
};

NextTimer FindNextTimer() {
  NextTimer next;
  for (Processor* processor : AllProcessors()) {
    Nanos when = processor->timers.earliest();
    if (processor->running()) when = std::min(when, kNever - kTimerGrace) + kTimerGrace;
    if (when < next.when) next = {when, processor};
  }
  return next;
}

bool AnyQueuedWork() {
  return !scheduler.global_queue.empty() ||
         std::ranges::any_of(AllProcessors(), [](Processor* p) { return !p->queue.empty(); });
}

bool SocketsNeglected(Nanos now) {
  return PollerInUse() && std::ranges::none_of(AllProcessors(), [now](Processor* p) {
           return p->running() && now - p->polled_at.load(kRelaxed) < kPollGrace;
         });
}

class Watcher {
 public:
  explicit Watcher(Machine& machine) : machine_(machine) {}

  void Run() {
    while (StillWatching()) {
      now_ = ReadClock();
      timer_ = FindNextTimer();
      const Prospects prospects = lookout_.Survey(now_);
      if (prospects.victim != nullptr || !woken_.empty() || timer_.when <= now_ ||
          GlobalQueueRipeAt() <= now_) {
        TakeWork(prospects.victim);
        break;
      }
      Wait(prospects);
    }
    woken_.WakeAll(machine_);
  }

 private:
  bool StillWatching() {
    if (scheduler.watcher.load(kRelaxed) != &machine_) return false;
    if (!scheduler.idle.empty() && scheduler.orphans.empty()) return true;
    SchedulerLock lock;
    if (!scheduler.idle.empty() && scheduler.orphans.empty()) return true;
    lock.SetWatch(Watch::State::kVacant);
    lock.TakeOrphan(machine_);
    lock.CallWatcher();
    return false;
  }

  void TakeWork(Processor* victim) {
    {
      SchedulerLock lock;
      lock.TakeIdle(machine_, timer_.when <= now_ ? timer_.owner : nullptr);
      lock.SetWatch(Watch::State::kVacant);
      // Running Ps have queued work without calling anyone, so the watch must go on. If there are
      // none, a successor is called when this P has more than it can run, or by the monitor.
      if (scheduler.running.load(kRelaxed) > 1) lock.CallWatcher();
    }
    if (machine_.processor == nullptr) return;
    // Spinning suits work that other threads make. Timers and sockets wake a sleeper themselves.
    const bool from_thread = victim != nullptr || (woken_.empty() && timer_.when > now_);
    machine_.last_wait_was_short = from_thread && now_ - start_ < 2 * kSpin;
    FullFence();  // Pairs with the fence in AnnounceAlarm.
    for (Processor* processor : AllProcessors()) processor->timers.Fire(machine_, now_);
    if (victim != nullptr) Steal(machine_, *victim);
    if (FindNextTimer().when < now_ + kLongestMonitorPeriod) CallWatcher();
  }

  void Wait(const Prospects& prospects) {
    const bool hopeful = machine_.last_wait_was_short && now_ - start_ < kSpin;
    // It takes two looks to tell a P that is busy from one that is stuck.
    const bool look_again = !std::exchange(looked_, true) && AnyQueuedWork();
    const bool spin = hopeful || look_again || prospects.ripe_at - now_ < kShortestNap / 2;
    if (!spin && !prospects.active) return Sleep();
    if (SocketsNeglected(now_)) Poll(machine_, woken_);
    if (!woken_.empty()) return;
    if (spin) return SpinUntil(now_ + kLookPeriod);
    Nap(std::min({now_ + nap_, timer_.when, prospects.ripe_at}));
    nap_ = std::min(2 * nap_, kLongestNap);
    looked_ = false;
  }

  void Nap(Nanos until) {
    uint32_t ticket = 0;
    {
      SchedulerLock lock;
      until = std::min(until, GlobalQueueRipeAt());
      if (until <= now_ || scheduler.running.load(kRelaxed) == 0) return;
      lock.SetWatch(Watch::State::kNapping);
      ticket = scheduler.nap.load(kRelaxed);
    }
    FutexWait(scheduler.nap, ticket, until);
    SchedulerLock lock;
    if (scheduler.watcher.load(kRelaxed) == &machine_) lock.SetWatch(Watch::State::kAwake);
  }

  void Sleep() {
    bool others_running = false;
    {
      SchedulerLock lock;
      lock.SetWatch(Watch::State::kAsleep);
      others_running = scheduler.running.load(kRelaxed) > 0;
    }
    const bool confirmed = Watch::ConfirmSleep(others_running, AnyQueuedWork);
    const Nanos deadline = FindNextTimer().when;
    {
      SchedulerLock lock;
      if (!confirmed) lock.SetWatch(Watch::State::kAwake);
      if (scheduler.watch.state() != Watch::State::kAsleep) return;
      if (scheduler.watch.WakeBy(deadline)) WakePollerBy(deadline);
      scheduler.watcher_in_poller = true;
    }
    SleepInPoller(machine_, woken_);
    nap_ = kShortestNap;
    looked_ = false;
  }

  Machine& machine_;
  const Nanos start_ = ReadClock();
  Nanos now_ = start_;
  Nanos nap_ = kShortestNap;
  bool looked_ = false;  // Since it last napped or slept.
  NextTimer timer_;
  Lookout lookout_;
  WakeList woken_;
};

}  // namespace

void WatchForWork(Machine& machine) { Watcher(machine).Run(); }

}  // namespace goro::detail
