// What the caller of synctest::Run does while its bubble runs: the decisions that take real time or
// a look at the rest of the process, and then the report. A bubble that keeps to itself, and whose
// goroutines wait only in goro, gets the same schedule whenever these are made.
#include <sys/syscall.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "bubble.hpp"
#include "deadlock.hpp"
#include "dump.hpp"
#include "goro/detail/synctest.hpp"
#include "goro/panic.hpp"

namespace goro::detail {
namespace {

constexpr Nanos kLookPeriod = 5 * kMillisecond;
// How long the holder may keep others from running without calling goro, and how long a lock may be
// thought to be held outside. Once either has run out, the wait is kLookPeriod from then on.
constexpr Nanos kPatience = kSecond;
// How long a goroutine may wait for the outside after the root has ended, or run after a failure.
constexpr Nanos kLastWords = 2 * kSecond;

std::mutex pool_lock;
IntrusiveList<Bubble> pool;  // Under pool_lock.

Bubble& TakeBubble() {
  const race::Hidden hidden;
  const std::lock_guard hold(pool_lock);
  return pool.empty() ? *new Bubble : *pool.PopFront();
}

void ReturnBubble(Bubble& bubble) {
  const race::Hidden hidden;
  const std::lock_guard hold(pool_lock);
  pool.PushFront(&bubble);
}

bool IsMember(const Goroutine& goroutine, const Bubble& bubble) {
  return goroutine.wait_reason.load(kRelaxed) != WaitReason::kDead &&
         goroutine.Has(Goroutine::kInBubble) && goroutine.bubble == &bubble;
}

struct Bell : Alarm {
  Bell(Thread& thread, Bubble& supervised) : Alarm(thread, Ring), bubble(supervised) {}

  static void Ring(Alarm& alarm, Thread& /*thread*/, TimePoint /*now*/, WakeList& woken) {
    if (Goroutine* supervisor = static_cast<Bell&>(alarm).bubble.TakeSupervisor()) {
      woken.Add(supervisor);
    }
  }

  Bubble& bubble;
};

class Supervisor {
 public:
  explicit Supervisor(Bubble& bubble) : bubble_(bubble) {}

  // Returns once there is a verdict, and the members have stopped.
  void Watch() {
    while (true) {
      Nap();
      const uint64_t steps = status_.steps;
      {
        const Entry entry;
        status_ = bubble_.Look(exception_);
      }
      if (status_.steps != steps) stall_ = {};
      const Nanos stalled = ReadClock() - stall_.since;
      if (status_.verdict != Bubble::Verdict::kNone) {
        if (status_.at_rest || stalled > kLastWords) return;
      } else if (status_.holder != nullptr) {
        if (IsStuck(*status_.holder, stalled)) SetHolderLoose();
      } else {
        const Standing patience = status_.at_rest ? Patience(stalled) : Standing::kDurable;
        const Entry entry;
        bubble_.Nudge(AsMachine(entry.thread()), status_.steps, patience);
      }
    }
  }

  [[nodiscard]] bool all_ended() const { return status_.members == 0 && status_.at_rest; }

  [[nodiscard]] std::optional<std::string> Report() const {
    if (all_ended()) return std::nullopt;
    const auto is_users = [this](const Goroutine& g) {
      return IsMember(g, bubble_) && !g.internal;
    };
    std::string summary = exception_;
    if (status_.verdict == Bubble::Verdict::kDeadlock) {
      summary = "deadlock: all goroutines in the bubble are blocked";
    } else if (status_.verdict == Bubble::Verdict::kEnded) {
      int64_t leaked = 0;
      ForEachGoroutine([&](const Goroutine& goroutine) { leaked += is_users(goroutine) ? 1 : 0; });
      if (leaked == 0) return std::nullopt;
      summary = absl::StrFormat("leak: the bubble's function has returned, and %d %s still blocked",
                                leaked, leaked == 1 ? "goroutine is" : "goroutines are");
    }
    return summary + "\n\n" + DumpGoroutinesIf(is_users);
  }

  // Takes those that are left out of every count and dump. They keep their stacks, to which
  // channels and locks may point.
  void AbandonMembers() const {
    uint64_t users = 0;
    ForEachGoroutine([&](Goroutine& goroutine) {
      if (!IsMember(goroutine, bubble_)) return;
      if (!std::exchange(goroutine.internal, true)) ++users;
      goroutine.wait_reason.store(WaitReason::kDead, kRelaxed);
    });
    const Entry entry;
    AsMachine(entry.thread()).ended.fetch_add(users, kRelease);
  }

 private:
  // Since the bubble last took a step.
  struct Stall {
    Nanos since = ReadClock();
    std::optional<Nanos> cpu;  // The holder's, when first seen.
    Nanos on_futex_since = kNever;
  };

  template <class Visit>
  static void ForEachGoroutine(Visit visit) {
    const race::Hidden hidden;
    goroutine_pool.ForEach(visit);
  }

  void Nap() {
    Entry entry;
    Bell bell(entry.thread(), bubble_);
    Goroutine* self = PrepareToPark(entry.thread(), WaitReason::kSynctest);
    if (bubble_.AwaitNews(self)) {
      bell.SetAndExpectPark(entry.thread(), ToTimePoint(ReadClock() + kLookPeriod));
    } else {
      Wake(entry.thread(), self);
    }
    entry.Park();
    bell.Cancel(entry.thread());
  }

  // A thread that is only waiting for a core is not, however long that takes.
  bool IsStuck(const Machine& holder, Nanos stalled) {
    const Nanos now = ReadClock();
    const Nanos cpu = ReadClock(holder.cpu_clock.load(kRelaxed));
    if (!stall_.cpu) stall_.cpu = cpu;
    const std::optional<int> call = SystemCallOf(holder.tid.load(kRelaxed));
    const bool outside = !holder.lease.inside();
    // A std::mutex or a std::future: likely a wait for another member.
    stall_.on_futex_since =
        outside && call == SYS_futex ? std::min(stall_.on_futex_since, now) : kNever;
    return outside &&
           (now - stall_.on_futex_since >= kLookPeriod || cpu - *stall_.cpu >= patience_ ||
            (call != kNoSystemCall && stalled >= patience_));
  }

  void SetHolderLoose() {
    patience_ = kLookPeriod;
    stall_ = {};
    const Entry entry;
    bubble_.SetHolderLoose(AsMachine(entry.thread()), status_.steps);
  }

  // The worst wait that may be taken for durable.
  Standing Patience(Nanos stalled) {
    const Standing worst = status_.worst;
    if (status_.root_ended && stalled > kLastWords) return worst;
    if (worst == Standing::kOnSystem || worst == Standing::kDurable) return Standing::kDurable;
    // A thread that has never called goro holds none of its locks.
    if (OutsideIsStill() && (worst == Standing::kOnLock || OnlyOursCanWake())) return worst;
    if (worst != Standing::kOnLock || stalled < patience_) return Standing::kDurable;
    patience_ = kLookPeriod;
    return worst;
  }

  // One pass can miss a goroutine that wakes an earlier one and parks; but that takes a turn.
  [[nodiscard]] bool OutsideIsStill() const {
    const auto count_turns = [] {
      uint64_t turns = 0;
      for (const Processor* processor : AllProcessors()) turns += processor->turns.load();
      return turns;
    };
    const uint64_t turns = count_turns();
    return LooksStill() && LooksStill() && count_turns() == turns;
  }

  [[nodiscard]] bool LooksStill() const {
    const Goroutine* self = Entry().thread().current;
    bool still = std::ranges::all_of(AllProcessors(),
                                     [](const Processor* p) { return p->timers.size() == 0; });
    const auto look = [&](const Goroutine& goroutine) {
      if (&goroutine != self && MayYetRun(goroutine)) still = false;
    };
    for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
      if (m->plain() && m->idle_since.load() == 0) look(m->own);
    }
    if (still) ForEachGoroutine(look);
    return still;
  }

  Bubble& bubble_;
  Bubble::Status status_{};
  Stall stall_;
  Nanos patience_ = kPatience;
  std::string exception_;
};

}  // namespace

std::optional<std::string> RunBubble(uint64_t seed, void (*function)(void*), void* argument,
                                     std::source_location where) {
  if (InBubble()) ThrowPanic("synctest::Run called inside a bubble");
  Bubble& bubble = TakeBubble();
  running_bubbles.fetch_add(1, kRelaxed);
  {
    const Entry entry;
    bubble.Begin(seed);
    const SpawnInto into(entry.thread(), &bubble);
    WakeList root;
    Spawn(entry.thread(), function, argument, where, /*internal=*/false, root);
    root.WakeAll(entry.thread());
  }
  Supervisor supervisor(bubble);
  supervisor.Watch();
  const absl::Cleanup finish = [&] {
    if (!supervisor.all_ended()) supervisor.AbandonMembers();
    bubble.clock().Reset();
    running_bubbles.fetch_sub(1, kRelaxed);
    if (supervisor.all_ended()) ReturnBubble(bubble);  // Or else they keep it.
  };
  return supervisor.Report();
}

}  // namespace goro::detail
