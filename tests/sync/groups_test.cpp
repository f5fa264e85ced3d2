// WaitGroup, ErrGroup and Semaphore.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <random>
#include <stdexcept>

#include "sync/support.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;

GORO_SUITE(WaitGroupTest);
GORO_SUITE(ErrGroupTest);
GORO_SUITE(SemaphoreTest);

TEST_P(WaitGroupTest, ReleasesEveryWaiterAtZeroAndIsReusable) {
  WaitGroup gate;
  gate.Wait();
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> through = 0;
    WaitGroup waiters;
    gate.Add(3);
    for (int i = 0; i < 16; ++i) waiters.Go([&] { gate.Wait(), ++through; });
    gate.Add(-2);
    WaitUntilOthersParked();
    EXPECT_EQ(through, 0);
    gate.Done();
    waiters.Wait();
    EXPECT_EQ(through, 16);
  }
}

TEST_P(WaitGroupTest, MisusePanicsAndChangesNothing) {
  WaitGroup group;
  group.Add(1);
  EXPECT_THAT([&] { group.Add(-2); }, PanicsWith("sync: negative WaitGroup counter"));
  EXPECT_THAT([&] { group.Add(INT64_MAX); }, PanicsWith("overflow"));
  group.Done();
  EXPECT_THAT([&] { group.Done(); }, PanicsWith("sync: negative WaitGroup counter"));
  const ThrowsOnCopy task;
  EXPECT_THROW(group.Go(task), std::runtime_error);
  group.Wait();
}

TEST_P(WaitGroupTest, MayBeDestroyedWhenWaitReturnsAndClosuresAreGone) {
  InParallel(4, [](int) {
    for (int i = 0; i < 500; ++i) {
      bool destroyed = false;
      int value = 0;
      auto group = std::make_unique<WaitGroup>();
      group->Go([token = SlowToDestroy(destroyed)] {});
      group->Go([&value, one = std::make_unique<int>(1)] { value = *one; });
      group->Wait();
      group.reset();
      EXPECT_TRUE(destroyed);
      EXPECT_EQ(value, 1);
    }
  });
}

TEST(WaitGroupDeathTest, ExceptionIsFatalBeforeWaitCanReturn) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  WaitGroup group;
  EXPECT_DEATH((group.Go([] { throw std::runtime_error("boom"); }), group.Wait()), "boom");
}

TEST_P(ErrGroupTest, SucceedsAndCancelsOnlyAtTheEndOfWait) {
  ErrGroup group;
  std::atomic<int> ran = 0;
  group.Go([&] { ++ran; });
  group.Go([&] { return ++ran, absl::OkStatus(); });
  WaitUntil([&] { return ran == 2; });
  EXPECT_TRUE(group.Context().Err().ok());
  EXPECT_TRUE(group.Wait().ok());
  EXPECT_TRUE(absl::IsCancelled(group.Context().Cause()));
}

TEST_P(ErrGroupTest, FirstErrorCancelsTheRestAndStays) {
  const CancelContext parent = WithCancel(Background());
  ErrGroup group(parent.ctx);
  const Context ctx = group.Context();
  for (int i = 0; i < 8; ++i) group.Go([ctx] { return (void)ctx.Done().Recv(), ctx.Err(); });
  group.Go([] { return absl::NotFoundError("first"); });
  EXPECT_EQ(group.Wait(), absl::NotFoundError("first"));
  EXPECT_EQ(ctx.Cause(), absl::NotFoundError("first"));
  EXPECT_TRUE(parent.ctx.Err().ok());
  group.Go([] { return absl::InternalError("later"); });
  EXPECT_EQ(group.Wait(), absl::NotFoundError("first"));
}

TEST_P(ErrGroupTest, ExceptionCancelsAndIsRethrown) {
  ErrGroup group;
  group.Go([ctx = group.Context()] { return (void)ctx.Done().Recv(), ctx.Err(); });
  group.Go([] { throw std::range_error("boom"); });
  EXPECT_THROW((void)group.Wait(), std::range_error);
  EXPECT_THAT(group.Context().Cause().ToString(), testing::HasSubstr("boom"));
}

TEST_P(ErrGroupTest, ErrorDoesNotHideALaterException) {
  ErrGroup group;
  group.Go([ctx = group.Context()] {
    (void)ctx.Done().Recv();
    throw std::range_error("late");
  });
  group.Go([] { return absl::InternalError("early"); });
  EXPECT_THROW((void)group.Wait(), std::range_error);
}

TEST_P(ErrGroupTest, DestructorCancelsAndWaitsForClosures) {
  for (int i = 0; i < 300; ++i) {
    bool destroyed = false;
    auto group = std::make_unique<ErrGroup>();
    group->Go([ctx = group->Context(), token = SlowToDestroy(destroyed)] {
      (void)ctx.Done().Recv();
      return ctx.Err();
    });
    group.reset();
    EXPECT_TRUE(destroyed);
  }
}

TEST_P(ErrGroupTest, LimitBoundsWhatIsActive) {
  ErrGroup group;
  group.SetLimit(3);
  std::atomic<int> active = 0;
  std::atomic<int> ran = 0;
  InParallel(4, [&](int) {
    for (int i = 0; i < 200; ++i) {
      group.Go([&] {
        EXPECT_LE(++active, 3);
        Gosched();
        --active, ++ran;
      });
    }
  });
  EXPECT_TRUE(group.Wait().ok());
  EXPECT_EQ(ran, 800);
}

TEST_P(ErrGroupTest, TryGoAndSetLimitRespectWhatIsActive) {
  const Chan<> release;
  const auto held = [release] { (void)release.Recv(); };
  ErrGroup group;
  group.SetLimit(0);
  EXPECT_FALSE(group.TryGo(held));
  group.SetLimit(1);
  const ThrowsOnCopy task;
  EXPECT_THROW(group.Go(task), std::runtime_error);
  EXPECT_TRUE(group.TryGo(held));
  EXPECT_FALSE(group.TryGo(held));
  EXPECT_THAT([&] { group.SetLimit(2); }, PanicsWith("modify limit while 1 goroutines"));
  WaitGroup starter;
  GoAndSettle(starter, [&] { group.Go(held); });
  group.SetLimit(-1);
  starter.Wait();
  release.Close();
  EXPECT_TRUE(group.Wait().ok());
}

TEST_P(SemaphoreTest, CountsWeights) {
  Semaphore semaphore(3);
  EXPECT_TRUE(semaphore.Acquire(Background(), 2).ok());
  EXPECT_FALSE(semaphore.TryAcquire(2));
  EXPECT_TRUE(semaphore.TryAcquire(1));
  EXPECT_TRUE(absl::IsDeadlineExceeded(semaphore.Acquire(WithTimeout(Background(), 1ms).ctx, 1)));
  EXPECT_THAT([&] { semaphore.Release(4); }, PanicsWith("semaphore: released more than held"));
  EXPECT_THAT([&] { semaphore.Release(-1); }, PanicsWith("negative"));
  EXPECT_THAT([] { Semaphore(-1).Release(0); }, PanicsWith("negative"));
  semaphore.Release(3);
  EXPECT_TRUE(semaphore.TryAcquire(3));
}

TEST_P(SemaphoreTest, EndedContextTakesNothing) {
  Semaphore semaphore(1);
  const CancelContext scope = WithCancel(Background());
  scope.cancel();
  EXPECT_TRUE(absl::IsCancelled(semaphore.Acquire(scope.ctx, 1)));
  EXPECT_TRUE(semaphore.TryAcquire(1));
}

TEST_P(SemaphoreTest, LargeRequestHoldsOthersBackUntilCancelled) {
  Semaphore semaphore(2);
  ASSERT_TRUE(semaphore.TryAcquire(1));
  const CancelContext scope = WithCancel(Background());
  std::atomic<bool> small_served = false;
  WaitGroup group;
  GoAndSettle(group, [&] { EXPECT_TRUE(absl::IsCancelled(semaphore.Acquire(scope.ctx, 2))); });
  GoAndSettle(group, [&] { small_served = semaphore.Acquire(Background(), 1).ok(); });
  EXPECT_FALSE(semaphore.TryAcquire(1));
  EXPECT_FALSE(small_served);
  scope.cancel();
  group.Wait();
  EXPECT_TRUE(small_served);
}

TEST_P(SemaphoreTest, ImpossibleRequestHoldsNobodyBack) {
  Semaphore semaphore(2);
  const CancelContext scope = WithCancel(Background());
  WaitGroup group;
  GoAndSettle(group, [&] { EXPECT_TRUE(absl::IsCancelled(semaphore.Acquire(scope.ctx, 3))); });
  EXPECT_TRUE(semaphore.TryAcquire(2));
  scope.cancel();
  group.Wait();
}

TEST_P(SemaphoreTest, CancelsThatRaceGrantsLoseNoUnit) {
  Semaphore semaphore(5);
  std::atomic<int> used = 0;
  const uint64_t seed = Seed();
  InParallel(10, [&](int id) {
    std::mt19937_64 random(seed + id);
    for (int i = 0; i < 300; ++i) {
      const int n = static_cast<int>(1 + (random() % 5));
      const CancelContext scope = WithCancel(Background());
      if (random() % 2 == 0) Go(scope.cancel);
      if (!semaphore.Acquire(id % 3 == 0 ? Background() : scope.ctx, n).ok()) continue;
      EXPECT_LE(used += n, 5);
      if (id < 8) Gosched();
      used -= n;
      semaphore.Release(n);
    }
  });
  EXPECT_TRUE(semaphore.TryAcquire(5));
}

TEST_P(SemaphoreTest, MayBeDestroyedWhenAcquireReturns) {
  goro::Run([] {
    const Context cancellable = WithCancel(Background()).ctx;
    for (int i = 0; i < Rounds(4000); ++i) {
      auto semaphore = std::make_unique<Semaphore>(1);
      ASSERT_TRUE(semaphore->TryAcquire(1));
      Go([raw = semaphore.get()] { raw->Release(1); });
      EXPECT_TRUE(semaphore->Acquire(i % 2 == 0 ? cancellable : Background(), 1).ok());
    }
  });
}

}  // namespace
}  // namespace goro::test
