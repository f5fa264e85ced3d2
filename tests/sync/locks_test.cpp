// Mutex, RWMutex and Cond.
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <type_traits>
#include <vector>

#include "sync/support.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

GORO_SUITE(MutexTest);
GORO_SUITE(RWMutexTest);
GORO_SUITE(CondTest);

template <class... T>
constexpr bool kPinned =
    ((!std::is_move_constructible_v<T> && !std::is_move_assignable_v<T>) && ...);
static_assert(kPinned<WaitGroup, Mutex, RWMutex, Cond, Once, Semaphore, ErrGroup>);

constinit Mutex global_mutex;
constinit RWMutex global_rwmutex;

// Passes a lock quickly between two threads, after which it works by atomic instructions.
template <class Lock>
void PassAround(Lock& mutex) {
  const Chan<> baton;
  InParallel(2, [&](int id) {
    for (int i = 0; i < 100; ++i) {
      id == 0 ? baton.Send() : (void)baton.Recv();
      const std::scoped_lock lock(mutex);
    }
  });
}

TEST_P(MutexTest, ExcludesGoroutinesAndThreads) {
  int count = 0;
  InParallel(10, [&](int) {
    for (int i = 0; i < 5000; ++i) {
      if (i % 3 != 0 || !global_mutex.TryLock()) global_mutex.Lock();
      const int seen = count;
      if (i % 512 == 0) Gosched();
      count = seen + 1;
      global_mutex.Unlock();
    }
  });
  EXPECT_EQ(count, 50'000);
}

TEST_P(MutexTest, TryLockFailsOnlyWhileLocked) {
  Mutex mutex;
  EXPECT_TRUE(mutex.TryLock());
  EXPECT_FALSE(mutex.TryLock());
  goro::Run([&] { mutex.Unlock(); });  // Any goroutine may.
  EXPECT_TRUE(mutex.try_lock());
}

TEST_P(MutexTest, ParkedWaitersGoInOrder) {
  Mutex mutex;
  std::vector<int> order;
  WaitGroup group;
  mutex.Lock();
  for (int i = 0; i < 4; ++i) {
    GoAndSettle(group, [&, i] {
      const std::scoped_lock lock(mutex);
      order.push_back(i);
    });
  }
  mutex.Unlock();
  group.Wait();
  EXPECT_THAT(order, ElementsAre(0, 1, 2, 3));
}

// The hog holds the lock whenever anybody else can run on its P.
template <class Lock>
void ExpectTurnsBesideAHog() {
  Lock mutex;
  PassAround(mutex);
  int turns = 0;
  WaitGroup group;
  GoAndSettle(group, [&] {
    for (bool wanted = true; wanted;) {
      const std::scoped_lock lock(mutex);
      Sleep(100us);
      wanted = turns < 15;
    }
  });
  for (int i = 0; i < 3; ++i) {
    group.Go([&] {
      for (int turn = 0; turn < 5; ++turn) {
        Sleep(100us);
        const std::scoped_lock lock(mutex);
        ++turns;
      }
    });
  }
  group.Wait();
  EXPECT_EQ(turns, 15);
  EXPECT_TRUE(mutex.TryLock());
}
TEST_P(MutexTest, NobodyStarves) { ExpectTurnsBesideAHog<Mutex>(); }
TEST_P(RWMutexTest, NoWriterStarves) { ExpectTurnsBesideAHog<RWMutex>(); }

TEST_P(MutexTest, ScopedLockTakesTwoInEitherOrder) {
  Mutex a;
  RWMutex b;
  int count = 0;
  InParallel(6, [&](int id) {
    for (int i = 0; i < 1000; ++i) {
      if (id % 2 == 0) {
        const std::scoped_lock lock(a, b);
        ++count;
      } else {
        const std::scoped_lock lock(b, a);
        ++count;
      }
    }
  });
  EXPECT_EQ(count, 6000);
}

TEST_P(MutexTest, LastUserMayDestroyIt) {
  struct Shared {
    Mutex mutex;
    int owners = 4;
  };
  std::atomic<int> destroyed = 0;
  WaitGroup group;
  for (int i = 0; i < Rounds(4000); ++i) {
    auto* shared = new Shared();
    if (i % 256 == 0) PassAround(shared->mutex);
    for (int owner = 0; owner < 4; ++owner) {
      group.Go([shared, &destroyed] {
        shared->mutex.Lock();
        const bool last = --shared->owners == 0;
        Gosched();
        shared->mutex.Unlock();
        if (!last) return;
        delete shared;
        ++destroyed;
      });
    }
    if (i % 16 == 0) group.Wait();
  }
  group.Wait();
  EXPECT_EQ(destroyed, Rounds(4000));
}

TEST(LockDeathTest, UnlockingWhatIsNotLockedIsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  Mutex mutex;
  RWMutex rw;
  EXPECT_DEATH(mutex.Unlock(), "fatal error: sync: unlock of unlocked mutex");
  EXPECT_DEATH((mutex.Lock(), mutex.Unlock(), mutex.Unlock()), "unlock of unlocked mutex");
  EXPECT_DEATH(rw.Unlock(), "fatal error: sync: Unlock of unlocked RWMutex");
  EXPECT_DEATH((rw.RLock(), rw.Unlock()), "sync: Unlock of unlocked RWMutex");
  EXPECT_DEATH(rw.RUnlock(), "fatal error: sync: RUnlock of unlocked RWMutex");
  EXPECT_DEATH((rw.Lock(), rw.RUnlock()), "sync: RUnlock of unlocked RWMutex");
}

TEST_P(RWMutexTest, ReadersShare) {
  WaitGroup inside;
  inside.Add(8);
  InParallel(8, [&](int) {
    const std::shared_lock lock(global_rwmutex);
    EXPECT_FALSE(global_rwmutex.TryLock());
    inside.Done();
    inside.Wait();
  });
}

TEST_P(RWMutexTest, TryCallsFollowTheState) {
  RWMutex mutex;
  PassAround(mutex);
  EXPECT_TRUE(mutex.TryLock());
  EXPECT_FALSE(mutex.TryLock());
  EXPECT_FALSE(mutex.TryRLock());
  mutex.Unlock();
  EXPECT_TRUE(mutex.TryRLock());
  EXPECT_TRUE(mutex.try_lock_shared());
  mutex.RUnlock();
  EXPECT_FALSE(mutex.try_lock());
  mutex.RUnlock();
  EXPECT_TRUE(mutex.TryLock());
}

TEST_P(RWMutexTest, WaitingWriterHoldsBackReadersWhoThenPrecedeTheNextWriter) {
  RWMutex mutex;
  std::string order;
  WaitGroup group;
  mutex.RLock();
  for (const char name : {'A', 'B'}) {
    GoAndSettle(group, [&, name] {
      const std::scoped_lock lock(mutex);
      order += name;
    });
  }
  EXPECT_FALSE(mutex.TryRLock());
  GoAndSettle(group, [&] {
    const std::shared_lock lock(mutex);
    order += 'r';
  });
  EXPECT_EQ(order, "");
  mutex.RUnlock();
  group.Wait();
  EXPECT_EQ(order, "ArB");
}

TEST_P(RWMutexTest, WritersExcludeEverybody) {
  RWMutex mutex;
  PassAround(mutex);
  std::atomic<int> activity = 0;  // 1 for a reader, 1000 for a writer.
  InParallel(12, [&](int id) {
    for (int i = 0; i < 1000; ++i) {
      const bool write = id % 3 == 2;
      write ? mutex.Lock() : mutex.RLock();
      const int weight = write ? 1000 : 1;
      EXPECT_LT(activity.fetch_add(weight), write ? 1 : 1000);
      if (i % 128 == 0) Gosched();
      activity -= weight;
      write ? mutex.Unlock() : mutex.RUnlock();
    }
  });
}

TEST_P(RWMutexTest, AdmittedReaderMayDestroyIt) {
  goro::Run([] {
    for (int i = 0; i < Rounds(5000); ++i) {
      auto mutex = std::make_unique<RWMutex>();
      if (i % 256 == 0) PassAround(*mutex);
      bool written = false;
      mutex->Lock();
      Go([&written, raw = mutex.get()] {
        written = true;
        raw->Unlock();
      });
      mutex->RLocker().Lock();
      EXPECT_TRUE(written);
      mutex->RLocker().Unlock();
    }
  });
}

TEST_P(CondTest, SignalWakesOneInOrderAndBroadcastTheRest) {
  Mutex mutex;
  Cond cond(mutex);
  cond.Signal();  // Neither is remembered.
  cond.Broadcast();
  const Chan<int> woken(5);
  WaitGroup group;
  for (int i = 0; i < 5; ++i) {
    GoAndSettle(group, [&, i] {
      const std::scoped_lock lock(mutex);
      cond.Wait();
      EXPECT_FALSE(mutex.TryLock());
      woken.Send(i);
    });
  }
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(woken.Len(), 0);
    cond.Signal();
    EXPECT_EQ(woken.Recv(), i);
    WaitUntilOthersParked();
  }
  cond.Broadcast();
  group.Wait();
  EXPECT_EQ(woken.Len(), 3);
}

template <class Lock>
void ExpectTurnsTaken() {
  Lock mutex;
  Cond cond(&mutex);
  int turn = 0;
  InParallel(5, [&](int id) {
    for (int i = 0; i < 50; ++i) {
      const std::scoped_lock lock(mutex);
      cond.Wait([&] { return turn % 5 == id; });
      ++turn;
      cond.Broadcast();
    }
  });
  EXPECT_EQ(turn, 250);
}
TEST_P(CondTest, LosesNoWakeUpWithAnyLock) {
  ExpectTurnsTaken<Mutex>();
  ExpectTurnsTaken<RWMutex>();
  ExpectTurnsTaken<std::mutex>();
}

TEST_P(CondTest, WaitsWithAReadLock) {
  RWMutex mutex;
  Cond cond(mutex.RLocker());
  bool ready = false;
  WaitGroup group;
  GoAndSettle(group, [&] {
    const std::shared_lock lock(mutex);
    cond.Wait([&] { return ready; });
    EXPECT_TRUE(mutex.TryRLock());
    mutex.RUnlock();
  });
  mutex.Lock();
  ready = true;
  mutex.Unlock();
  cond.Signal();
  group.Wait();
}

// The waiter stops between releasing its lock and parking.
TEST_P(CondTest, SignalReachesAWaiterThatHasNotParkedAndTheCondMayThenGo) {
  struct Stalling {
    void Lock() { ++relocked; }
    void Unlock() const { (void)resume.Recv(); }
    Chan<> resume;
    int relocked = 0;
  } lock;
  auto cond = std::make_unique<Cond>(lock);
  WaitGroup group;
  GoAndSettle(group, [raw = cond.get()] { raw->Wait(); });
  cond->Signal();
  cond.reset();
  lock.resume.Close();
  group.Wait();
  EXPECT_EQ(lock.relocked, 1);
}

TEST_P(CondTest, LaterWaiterCannotStealASignal) {
  goro::Run([] {
    for (int i = 0; i < 1000; ++i) {
      Mutex mutex;
      Cond cond(mutex);
      const Chan<> first;
      bool over = false;
      WaitGroup group;
      group.Go([&] {
        const std::scoped_lock lock(mutex);
        first.Send();
        cond.Wait();
        first.Close();
      });
      (void)first.Recv();
      mutex.Lock();
      mutex.Unlock();
      group.Go([&] {
        const std::scoped_lock lock(mutex);
        cond.Wait([&] { return over; });
      });
      group.Go([&] { cond.Signal(); });
      EXPECT_EQ(first.Recv(), std::nullopt);
      mutex.Lock();
      over = true;
      mutex.Unlock();
      cond.Broadcast();
      group.Wait();
    }
  });
}

}  // namespace
}  // namespace goro::test
