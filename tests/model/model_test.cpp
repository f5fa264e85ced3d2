// Models of the runtime's lock-free protocols. Each uses the shipped header as the runtime does.
#include <array>
#include <mutex>

#include "checker.hpp"
#include "goro/detail/biased_lock.hpp"
#include "goro/detail/lease.hpp"
#include "goro/detail/park.hpp"
#include "goro/detail/wait_queue.hpp"
#include "src/note.hpp"
#include "src/run_queue.hpp"
#include "src/saved_context.hpp"
#include "src/watch.hpp"

namespace goro::model {
namespace {

using detail::Atomic;
using detail::BiasedLock;
using detail::BiasOwner;
using detail::Guard;
using detail::IntrusiveList;
using detail::kRelaxed;
using detail::Lease;
using detail::Note;
using detail::RunQueue;
using detail::Watch;
using enum Weakening::Kind;

// They bias a lock at every chance.
struct Owners : std::array<BiasOwner, kThreads> {
  Owners() : array{BiasOwner(1, 0), BiasOwner(2, 0), BiasOwner(3, 0)} {}
};

// Three threads take two locks, singly and nested, and each is alone in what a lock guards.
class BiasedLockModel : public Model {
  void Thread(int index) override {
    for (int turn = 0; turn < 3; ++turn) {
      if (rl::rand(8) == 0) owners_[index].Renounce();
      if (rl::rand(4) == 0) {
        const Guard outer(owners_[index], locks_[0], Guard::Outer{});
        Touch(0);
        Use(owners_[index], 1);
      } else {
        Use(owners_[index], rl::rand(2));
      }
    }
  }

  void Use(BiasOwner& self, size_t which) {
    const Guard guard(self, locks_[which]);
    Touch(which);
  }
  void Touch(size_t which) { guarded_[which] = guarded_[which] + 1; }

  Owners owners_;
  std::array<BiasedLock, 2> locks_;
  std::array<Plain<int>, 2> guarded_{Plain(0), Plain(0)};
};

TEST(BiasedLockModel, ExcludesWhileBiasesAreGrantedAndRevoked) {
  Check<BiasedLockModel>({{kFences, "::Begin("},
                          {kFences, "::Revoke("},
                          {kOrderings, "::End("},
                          {kOrderings, "::Revoke("},
                          {kOrderings, "::LockPlain("},
                          {kOrderings, "::Contend("},
                          {kOrderings, "::UnlockPlain("}});
}

struct Item {
  static void Prefetch() {}

  Plain<Item*> next{nullptr};
  Plain<int> runs{-1};
};

// The owner pushes and pops in every way while two thieves steal. Each item runs exactly once.
class RunQueueModel : public Model {
  void Thread(int index) override {
    BiasOwner& self = owners_[index];
    if (index != 0) {
      IntrusiveList<Item> loot;
      for (int turn = 0; turn < 2; ++turn) queue_.StealHalf(self, 2, loot);
      while (Item* item = loot.PopFront()) Run(*item);
      return;
    }
    for (Item& item : items_) {
      item.runs = 0;
      Push(self, item);
    }
    if (rl::rand(4) == 0) {
      for (IntrusiveList<Item> all = queue_.TakeAll(self); !all.empty();) Run(*all.PopFront());
    }
    while (!queue_.empty()) {
      if (Item* item = queue_.TryPop(self)) Run(*item);
      if (Item* item = queue_.Pop(self)) Run(*item);
    }
  }

  void Push(BiasOwner& self, Item& item) {
    IntrusiveList<Item> one;
    switch (rl::rand(5)) {
      case 0:
        if (!queue_.TryPushNext(self, &item)) queue_.PushNext(self, &item);
        return;
      case 1:
        return Run(*queue_.Rotate(self, &item));
      case 2:
        one.PushBack(&item);
        return queue_.PushBack(self, one, 1);
      case 3:
        queue_.EndSlice(self);
        [[fallthrough]];
      default:
        return queue_.PushNew(self, &item);
    }
  }

  static void Run(Item& item) { item.runs = item.runs + 1; }

  void Finally() override {
    for (const Item& item : items_) RL_ASSERT(item.runs == 1);
    RL_ASSERT(queue_.empty() && queue_.Pop(owners_[0]) == nullptr);
  }

  Owners owners_;
  RunQueue<Item> queue_;
  std::array<Item, 4> items_;
};

TEST(RunQueueModel, StealingLosesAndRepeatsNothing) {
  Check<RunQueueModel>(
      {{kFences, "::Revoke("}, {kOrderings, "::End("}, {kOrderings, "::UnlockPlain("}});
}

// A goroutine parks twice. Any thread may wake it, perhaps before its registers are saved, and any
// may steal it. It resumes once each time, with those registers and with what its waker wrote.
class ParkModel : public Model {
  void Thread(int index) override {
    BiasOwner& self = owners_[index];
    if (index == 0) Park(self, 0);
    while (!ended_.load(kRelaxed)) {
      if (!waiters_.empty()) Wake(self);
      IntrusiveList<Item> loot;
      if (!queue_.empty() && queue_.StealHalf(self, 1, loot) == 1) Resume(self);
      detail::Relax(0);
    }
  }

  void Park(BiasOwner& self, int round) {
    if (const Guard guard(self, lock_); true) waiters_.PushBack(waiter_);
    registers_[round] = round;
    detail::FinishSwitch(detail::MakeTransfer(&registers_[round], &context_.slot()));
  }

  void Wake(BiasOwner& self) {
    if (const Guard guard(self, lock_); waiters_.PopFront() == nullptr) return;
    wakes_ = wakes_ + 1;
    queue_.PushNext(self, &goroutine_);
  }

  void Resume(BiasOwner& self) {
    const int round = *static_cast<Plain<int>*>(context_.Await());
    RL_ASSERT(wakes_ == round + 1);
    round == 0 ? Park(self, 1) : ended_.store(true, kRelaxed);
  }

  Owners owners_;
  BiasedLock lock_;
  detail::WaitQueue<> waiters_;
  detail::Waiter waiter_{};
  RunQueue<Item> queue_;
  Item goroutine_;
  detail::SavedContext context_;
  std::array<Plain<int>, 2> registers_{Plain(-1), Plain(-1)};
  Plain<int> wakes_{0};
  Atomic<bool> ended_{false};
};

TEST(ParkModel, AWakeMayOvertakeThePark) {
  Check<ParkModel>({{kOrderings, "FinishSwitch("}, {kOrderings, "SavedContext::Take("}});
}

// A token goes twice round three threads, whose waits may time out or end for no reason.
class NoteModel : public Model {
  void Thread(int index) override {
    for (int step = index; step < 2 * kThreads; step += kThreads) {
      if (step != 0 && !notes_[index].Wait(rl::rand(2) == 0 ? 1 : detail::kNever)) {
        RL_ASSERT(notes_[index].Wait());
      }
      RL_ASSERT(token_ == step);
      token_ = step + 1;
      notes_[(index + 1) % kThreads].Post();
    }
  }

  std::array<Note, kThreads> notes_;
  Plain<int> token_{0};
};

TEST(NoteModel, EachPostEndsOneWait) {
  Check<NoteModel>({{kOrderings, "Note::Post("}, {kOrderings, "Note::Wait("}});
}

// A thread enters the runtime again and again, and may give up its P, while the monitor tries to
// take it. The P is passed on at most once, and the thread learns of it before touching it.
class LeaseModel : public Model {
 public:
  LeaseModel() {
    if (!detail::asymmetric_fences) lease_.Raise(Lease::kFenced);
  }

 private:
  void Thread(int index) override {
    if (index == 0) {
      for (int turn = 0; turn < 3; ++turn) Visit(rl::rand(4) == 0);
    } else if (index == 1) {
      for (int turn = 0; turn < 2; ++turn) {
        if (lease_.Take([this] { return bound_.load(kRelaxed); })) PassOn();
      }
    } else if (rl::rand(2) == 0) {
      lease_.Raise(Lease::kPreempt);  // Other notices share the word.
      lease_.Clear(Lease::kPreempt);
    }
  }

  void Visit(bool give_up) {
    if (lease_.Enter() && lease_.Settle()) RL_ASSERT(std::exchange(has_processor_, false));
    if (has_processor_) {
      RL_ASSERT(passes_ == 0);
      passes_ = 0;
      if (give_up) PassOn();
      has_processor_ = !give_up;
    }
    lease_.Leave();
  }

  void PassOn() {
    passes_ = passes_ + 1;
    bound_.store(false, kRelaxed);
  }

  void Finally() override {
    Visit(true);
    RL_ASSERT(passes_ == 1);
  }

  Lease lease_;
  bool has_processor_ = true;  // The thread's belief.
  Atomic<bool> bound_{true};
  Plain<int> passes_{0};  // It stands for the P's own fields too.
};

TEST(LeaseModel, APHasOneOwner) {
  Check<LeaseModel>({{kFences, "Lease::Enter("},
                     {kFences, "Lease::Take("},
                     {kOrderings, "Lease::Leave("},
                     {kOrderings, "Lease::Take("}});
  EXPECT_FALSE(Holds<LeaseModel>(Fences::kFull, {kFences, "Lease::Settle("}));
}

// The watcher falls asleep while one thread queues a goroutine and another sets an alarm, with or
// without a P. It must come to see both.
class WatchModel : public Model {
  struct SchedulerLock {
    void lock() { mutex.lock(RL_INFO); }
    void unlock() { mutex.unlock(RL_INFO); }

    rl::mutex mutex;
  };

  void Thread(int index) override {
    if (index == 0) return WatchForWork();
    if (index == 1 && queues_) QueueGoroutine();
    if (index == 2 && sets_alarm_) SetAlarm();
  }

  void QueueGoroutine() {
    queue_.PushNext(owners_[1], &goroutine_);
    if (!watch_.WantsCall()) return;
    const std::lock_guard hold(lock_);
    if (watch_.state() == Watch::State::kAsleep) poller_.Post();
    watch_.Set(Watch::State::kAwake, true);
  }

  void SetAlarm() {
    earliest_.store(1, kRelaxed);
    if (!alarm_has_processor_) detail::FullFence();
    if (!watch_.WouldMiss(1)) return;
    const std::lock_guard hold(lock_);
    if (watch_.WakeBy(1)) poller_.Post();
  }

  void WatchForWork() {
    for (int wanted = int{queues_} + int{sets_alarm_}; wanted > 0;) {
      SetWatch(Watch::State::kAwake);
      IntrusiveList<Item> loot;
      if (!queue_.empty() && queue_.StealHalf(owners_[0], 1, loot) == 1) {
        --wanted;
      } else if (earliest_.load(kRelaxed) != detail::kNever) {
        earliest_.store(detail::kNever, kRelaxed);
        --wanted;
      } else {
        Sleep();
      }
    }
  }

  void Sleep() {
    SetWatch(Watch::State::kAsleep);
    const bool others_running = queues_ || alarm_has_processor_;
    if (!Watch::ConfirmSleep(others_running, [this] { return !queue_.empty(); })) return;
    const detail::Nanos deadline = earliest_.load(kRelaxed);
    if (const std::lock_guard hold(lock_); watch_.WakeBy(deadline)) poller_.Post();
    poller_.Wait();
  }

  void SetWatch(Watch::State state) {
    const std::lock_guard hold(lock_);
    watch_.Set(state, true);
  }

  const bool queues_ = rl::rand(2) == 0;
  const bool sets_alarm_ = !queues_ || rl::rand(2) == 0;
  const bool alarm_has_processor_ = rl::rand(2) == 0;
  Owners owners_;
  SchedulerLock lock_;
  Watch watch_;
  Note poller_;
  RunQueue<Item> queue_;
  Item goroutine_;
  Atomic<detail::Nanos> earliest_{detail::kNever};
};

TEST(WatchModel, NoWorkIsLeftWhileTheWatcherSleeps) {
  Check<WatchModel>({{kFences, "::WantsCall("},
                     {kFences, "::WouldMiss("},
                     {kFences, "::ConfirmSleep("},
                     {kFences, "::SetAlarm("}});
}

}  // namespace
}  // namespace goro::model
