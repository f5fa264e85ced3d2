// Classic concurrency bugs, each with its corrected twin. Explore finds the bug, its seed replays
// it, and the twin passes.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <mutex>
#include <ostream>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "goro/goro.hpp"
#include "goro/synctest.hpp"

namespace goro {
namespace {

using namespace std::chrono_literals;

void Require(bool condition, const char* complaint) {
  if (!condition) throw std::logic_error(complaint);
}

template <class... Functions>
void Together(Functions... functions) {
  WaitGroup group;
  (group.Go(functions), ...);
  group.Wait();
}

void SenderLeakedAfterTimeout(bool fixed) {
  const Chan<int> result(fixed ? 1 : 0);
  Go([result] { Sleep(1s), result.Send(42); });
  Select(Recv(result), Timeout(1s));
}

void LockOrder(bool fixed) {
  Mutex from;
  Mutex to;
  const auto transfer = [](Mutex& first, Mutex& second) {
    const std::scoped_lock outer(first);
    const std::scoped_lock inner(second);
  };
  Together([&] { transfer(from, to); }, [&] { fixed ? transfer(from, to) : transfer(to, from); });
}

void RecursiveReadLockBehindWriter(bool fixed) {
  RWMutex mutex;
  Together(
      [&] {
        std::shared_lock outer(mutex);
        if (fixed) outer.unlock();
        const std::shared_lock inner(mutex);
      },
      [&] { const std::scoped_lock writer(mutex); });
}

void MissedSignal(bool fixed) {
  Mutex mutex;
  Cond changed(mutex);
  bool ready = false;
  Together(
      [&] {
        const std::scoped_lock lock(mutex);
        if (!fixed || !ready) changed.Wait();
      },
      [&] {
        const std::scoped_lock lock(mutex);
        ready = true;
        changed.Signal();
      });
}

void IfInPlaceOfWhile(bool fixed) {
  Mutex mutex;
  Cond changed(mutex);
  int items = 0;
  const auto consume = [&] {
    const std::scoped_lock lock(mutex);
    if (items == 0) changed.Wait();
    while (fixed && items == 0) changed.Wait();
    Require(items-- > 0, "took from an empty queue");
  };
  const auto produce = [&] {
    const std::scoped_lock lock(mutex);
    ++items;
    changed.Broadcast();
  };
  Together(consume, consume, produce, produce);
}

void DoubleClose(bool fixed) {
  const Chan<> stop;
  Once once;
  const auto shut_down = [&] {
    if (fixed) return once.Do([&] { stop.Close(); });
    if (Select(Recv(stop), Default()) == 1) stop.Close();
  };
  Together(shut_down, shut_down);
}

void AddRacingWait(bool fixed) {
  WaitGroup group;
  bool done = false;
  if (fixed) group.Add(1);
  Go([&] {
    if (!fixed) group.Add(1);
    done = true;
    group.Done();
  });
  group.Wait();
  Require(done, "Wait returned early");
}

void SendRacingClose(bool fixed) {
  const Chan<int> results(2);
  WaitGroup senders;
  for (int i = 0; i < 2; ++i) senders.Go([results, i] { results.Send(i); });
  results.Recv();
  if (fixed) senders.Wait();
  results.Close();
  senders.Wait();
}

void CheckThenAct(bool fixed) {
  Mutex mutex;
  int balance = 100;
  const auto withdraw = [&] {
    std::unique_lock lock(mutex);
    if (balance < 100) return;
    if (!fixed) lock.unlock(), lock.lock();
    balance -= 100;
  };
  Together(withdraw, withdraw);
  Require(balance == 0, "overdrawn");
}

void SendWhileHoldingLock(bool fixed) {
  Mutex mutex;
  const Chan<int> updates;
  Together(
      [&] {
        std::unique_lock lock(mutex);
        if (fixed) lock.unlock();
        updates.Send(1);
      },
      [&] { mutex.Lock(), mutex.Unlock(), updates.Recv(); });
}

void NotificationDropped(bool fixed) {
  const Chan<> wake_up(fixed ? 1 : 0);
  Together([&] { wake_up.Recv(); }, [&] { wake_up.TrySend(); });
}

void SelectHasNoPriority(bool fixed) {
  const Chan<int> jobs(1);
  const Chan<> finished;
  bool worked = false;
  Together([&] { jobs.Send(1), finished.Close(); },
           [&] {
             worked = Select(Recv(jobs), Recv(finished)) == 0;
             if (fixed && !worked) worked = jobs.TryRecv().has_value();
           });
  Require(worked, "a job was lost");
}

void ProducerIgnoresCancel(bool fixed) {
  const CancelContext work = WithCancel(Background());
  const Chan<int> numbers;
  Go([numbers, fixed, ctx = work.ctx] {
    while (ctx.Err().ok())
      fixed ? (void)Select(Send(numbers, 1), Recv(ctx.Done())) : numbers.Send(1);
  });
  numbers.Recv();
  work.cancel();
}

void LenThenReceive(bool fixed) {
  const Chan<int> queue(1);
  queue.Send(1);
  const auto take = [&] {
    if (fixed) return (void)queue.TryRecv();
    if (queue.Len() > 0) queue.Recv();
  };
  Together(take, take);
}

void StopResultIgnored(bool fixed) {
  const Chan<int> outcome(2);
  const Timer timeout = AfterFunc(1s, [outcome] { outcome.Send(0); });
  Sleep(1s);
  if (timeout.Stop() || !fixed) outcome.Send(1);
  outcome.Recv();
  synctest::Wait();
  Require(outcome.Len() == 0, "it both succeeded and timed out");
}

void DiningPhilosophers(bool fixed) {
  constexpr int kSeats = 4;
  std::vector<Mutex> forks(kSeats);
  WaitGroup group;
  for (int seat = 0; seat < kSeats; ++seat) {
    group.Go([&, seat] {
      const int next = (seat + 1) % kSeats;
      const bool reversed = fixed && next == 0;
      const std::scoped_lock first(forks[reversed ? next : seat]);
      const std::scoped_lock second(forks[reversed ? seat : next]);
    });
  }
  group.Wait();
}

struct Bug {
  const char* name;
  void (*program)(bool fixed);
  const char* symptom;
};

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }

const std::vector<Bug> kBugs = {
    {"SenderLeakedAfterTimeout", SenderLeakedAfterTimeout, ": leak"},
    {"LockOrder", LockOrder, ": deadlock"},
    {"RecursiveReadLockBehindWriter", RecursiveReadLockBehindWriter, ": deadlock"},
    {"MissedSignal", MissedSignal, ": deadlock"},
    {"IfInPlaceOfWhile", IfInPlaceOfWhile, "took from an empty queue"},
    {"DoubleClose", DoubleClose, "close of closed channel"},
    {"AddRacingWait", AddRacingWait, "Wait returned early"},
    {"SendRacingClose", SendRacingClose, "send on closed channel"},
    {"CheckThenAct", CheckThenAct, "overdrawn"},
    {"SendWhileHoldingLock", SendWhileHoldingLock, ": deadlock"},
    {"NotificationDropped", NotificationDropped, ": deadlock"},
    {"SelectHasNoPriority", SelectHasNoPriority, "a job was lost"},
    {"ProducerIgnoresCancel", ProducerIgnoresCancel, ": leak"},
    {"LenThenReceive", LenThenReceive, ": deadlock"},
    {"StopResultIgnored", StopResultIgnored, "both succeeded and timed out"},
    {"DiningPhilosophers", DiningPhilosophers, ": deadlock"},
};

class ClassicBugTest : public testing::TestWithParam<Bug> {};

TEST_P(ClassicBugTest, IsFoundAndReplays) {
  const auto program = [] { GetParam().program(false); };
  const auto shows_symptom = testing::HasSubstr(GetParam().symptom);
  try {
    synctest::Explore(1000, program);
    ADD_FAILURE() << "no seed found it";
  } catch (const synctest::Failure& failure) {
    RecordProperty("seed", std::to_string(failure.seed()));
    EXPECT_THAT(failure.what(), shows_symptom);
    for (const int procs : {1, 8, 2}) {
      GOMAXPROCS(procs);
      EXPECT_THAT([&] { synctest::Run({.seed = failure.seed()}, program); },
                  testing::ThrowsMessage<synctest::Failure>(shows_symptom));
    }
  }
}

TEST_P(ClassicBugTest, TwinPasses) {
  EXPECT_NO_THROW(
      synctest::Explore(detail::kSanitized ? 50 : 1000, [] { GetParam().program(true); }));
}

INSTANTIATE_TEST_SUITE_P(All, ClassicBugTest, testing::ValuesIn(kBugs),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace goro
