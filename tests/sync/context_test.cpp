// Contexts: cancellation, deadlines, causes, values and AfterFunc.
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <unordered_set>
#include <vector>

#include "absl/hash/hash.h"
#include "sync/support.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;

GORO_SUITE(ContextTest);
GORO_SUITE(ContextAfterFuncTest);

constexpr ContextKey<int> kNumber;
const ContextKey<int> kOtherNumber;
const ContextKey<std::string> kName;

absl::Status Cancelled() { return absl::CancelledError("context canceled"); }
absl::Status Exceeded() { return absl::DeadlineExceededError("context deadline exceeded"); }

TEST_P(ContextTest, BackgroundNeverEnds) {
  const Context ctx;
  EXPECT_TRUE(ctx == Background());
  EXPECT_FALSE(ctx.Done());
  EXPECT_TRUE(ctx.Err().ok());
  EXPECT_TRUE(ctx.Cause().ok());
  EXPECT_FALSE(ctx.Deadline());
  EXPECT_EQ(ctx.Value(kNumber), nullptr);
}

TEST_P(ContextTest, HandlesCompareAndHash) {
  const CancelContext a = WithCancel(Background());
  const CancelContext b = WithCancel(Background());
  const Context valued = WithValue(a.ctx, kNumber, 1);
  EXPECT_EQ((std::unordered_set{a.ctx, a.ctx, b.ctx, valued}).size(), 3);
  EXPECT_EQ((std::unordered_set{a.cancel, a.cancel, b.cancel, CancelFunc()}).size(), 3);
  EXPECT_EQ(absl::HashOf(a.ctx, a.cancel), absl::HashOf(Context(a.ctx), CancelFunc(a.cancel)));
  EXPECT_TRUE(valued.Done() == a.ctx.Done());
  EXPECT_FALSE(CancelFunc());
  EXPECT_THAT(CancelFunc(), PanicsWith("nil CancelFunc"));
  EXPECT_THAT(StopFunc(), PanicsWith("nil StopFunc"));
}

TEST_P(ContextTest, CancelEndsDescendantsAndNothingElse) {
  const CancelContext root = WithCancel(Background());
  const CancelContext sibling = WithCancel(root.ctx);
  const CancelContext scope = WithCancel(root.ctx);
  const Context valued = WithValue(scope.ctx, kNumber, 1);
  const std::vector<Context> below = {scope.ctx, valued, WithCancel(valued).ctx,
                                      WithCancel(WithTimeout(valued, 1h).ctx).ctx};
  WaitGroup group;
  for (const Context& ctx : below) {
    EXPECT_FALSE(IsDone(ctx));
    GoAndSettle(group, [ctx] { EXPECT_EQ(ctx.Done().Recv(), std::nullopt); });
  }
  scope.cancel();
  for (const Context& ctx : below) {
    EXPECT_TRUE(IsDone(ctx));
    EXPECT_EQ(ctx.Err(), Cancelled());
    EXPECT_EQ(ctx.Cause(), Cancelled());
  }
  EXPECT_FALSE(IsDone(root.ctx));
  EXPECT_FALSE(IsDone(sibling.ctx));
  group.Wait();
}

TEST_P(ContextTest, FirstCauseWinsAndIsInherited) {
  const CancelContext parent = WithCancel(Background());
  const CancelContext early = WithCancel(parent.ctx);
  const CancelContext late = WithTimeout(parent.ctx, 1h, absl::AbortedError("unused"));
  early.cancel(absl::NotFoundError("own"));
  parent.cancel(absl::InternalError("parent"));
  parent.cancel(absl::InternalError("again"));
  late.cancel(absl::NotFoundError("own"));
  EXPECT_EQ(early.ctx.Cause(), absl::NotFoundError("own"));
  for (const Context& ctx :
       {parent.ctx, late.ctx, WithCancel(parent.ctx).ctx, WithTimeout(parent.ctx, -1s).ctx}) {
    EXPECT_EQ(ctx.Err(), Cancelled());
    EXPECT_EQ(ctx.Cause(), absl::InternalError("parent"));
  }
}

TEST_P(ContextTest, DeadlineEndsItAndItsDescendants) {
  const TimePoint deadline = Now() + 2ms;
  const CancelContext scope = WithDeadline(Background(), deadline, absl::AbortedError("slow"));
  const Context later = WithTimeout(WithValue(scope.ctx, kNumber, 1), 1h).ctx;
  EXPECT_EQ(later.Deadline(), deadline);
  (void)later.Done().Recv();
  EXPECT_GE(Now(), deadline);
  scope.cancel();
  for (const Context& ctx : {scope.ctx, later}) {
    EXPECT_EQ(ctx.Err(), Exceeded());
    EXPECT_EQ(ctx.Cause(), absl::AbortedError("slow"));
  }
}

TEST_P(ContextTest, EarlierDeadlineLeavesTheParentAlone) {
  const CancelContext parent = WithTimeout(Background(), 1h);
  const Context child = WithTimeout(parent.ctx, 1ms).ctx;
  (void)child.Done().Recv();
  EXPECT_EQ(child.Cause(), Exceeded());
  EXPECT_TRUE(parent.ctx.Err().ok());
}

TEST_P(ContextTest, ExtremeDeadlinesSaturate) {
  EXPECT_EQ(WithTimeout(Background(), 0s).ctx.Err(), Exceeded());
  EXPECT_EQ(WithTimeout(Background(), std::chrono::hours::min()).ctx.Err(), Exceeded());
  EXPECT_EQ(WithDeadline(Background(), TimePoint{}).ctx.Err(), Exceeded());
  const Context distant = WithTimeout(Background(), std::chrono::hours::max()).ctx;
  EXPECT_EQ(distant.Deadline(), TimePoint::max());
  EXPECT_TRUE(distant.Err().ok());
}

TEST_P(ContextTest, DoneChannelFiresWithEveryOtherHandleGone) {
  const RecvChan<> timed = WithCancel(WithTimeout(Background(), 1ms).ctx).ctx.Done();
  EXPECT_EQ(timed.Recv(), std::nullopt);

  const CancelContext root = WithCancel(Background());
  const RecvChan<> done = WithCancel(WithCancel(root.ctx).ctx).ctx.Done();
  EXPECT_EQ(Select(Recv(done), Default()), 1);
  root.cancel();
  EXPECT_EQ(Select(Recv(done), Default()), 0);
}

TEST_P(ContextTest, NearestValueForEachKeyIsFound) {
  const Context first = WithValue(WithValue(Background(), kNumber, 1), kName, "gopher");
  const Context second = WithValue(WithTimeout(first, 1h).ctx, kNumber, 2);
  EXPECT_EQ(*first.Value(kNumber), 1);
  EXPECT_EQ(*second.Value(kNumber), 2);
  EXPECT_EQ(*second.Value(kName), "gopher");
  EXPECT_EQ(second.Value(kOtherNumber), nullptr);

  std::optional<ContextKey<std::unique_ptr<int>>> key(std::in_place);
  const Context boxed = WithValue(first, *key, std::make_unique<int>(3));
  EXPECT_EQ(**boxed.Value(*key), 3);
  key.emplace();  // Another key at the same address.
  EXPECT_EQ(boxed.Value(*key), nullptr);
}

TEST_P(ContextTest, WithoutCancelKeepsOnlyValues) {
  bool destroyed = false;
  const ContextKey<std::shared_ptr<void>> key;
  {
    const CancelContext parent =
        WithTimeout(WithValue(Background(), key, SlowToDestroy(destroyed)), 1h);
    const Context free = WithoutCancel(parent.ctx);
    const Context child = WithCancel(free).ctx;
    parent.cancel(absl::InternalError("x"));
    EXPECT_FALSE(free.Done());
    EXPECT_TRUE(child.Cause().ok());
    EXPECT_FALSE(child.Deadline());
    EXPECT_NE(child.Value(key), nullptr);
    EXPECT_FALSE(destroyed);
  }
  EXPECT_TRUE(destroyed);
}

TEST_P(ContextTest, ErrAndDoneNeverDisagree) {
  goro::Run([] {
    for (int i = 0; i < Rounds(3000); ++i) {
      const CancelContext scope = WithCancel(Background());
      // By reference: the handle is destroyed while the call may still be running.
      Go([&scope] { scope.cancel(absl::AbortedError("why")); });
      while (i % 2 == 0 ? scope.ctx.Err().ok() : !IsDone(scope.ctx)) Gosched();
      EXPECT_TRUE(IsDone(scope.ctx));
      EXPECT_EQ(scope.ctx.Cause(), absl::AbortedError("why"));
    }
  });
}

TEST_P(ContextTest, EverySimultaneousCancelReturnsWithItsSubtreeEnded) {
  for (int round = 0; round < 20; ++round) {
    std::vector<CancelContext> tree = {WithCancel(Background())};
    for (int i = 1; i < 1024; ++i) tree.push_back(WithCancel(tree[(i - 1) / 2].ctx));
    InParallel(8, [&](int id) {
      tree[id / 2].cancel();
      for (size_t i = id / 2; i < tree.size(); i = 2 * i + 2) EXPECT_TRUE(IsDone(tree[i].ctx));
    });
  }
}

// Enough threads make children of one parent for it to be sharded, while it ends or is dropped.
TEST_P(ContextTest, ChildrenThatRaceTheirParentsEndAllEnd) {
  const uint64_t seed = Seed();
  for (int round = 0; round < 10; ++round) {
    const CancelContext root = WithCancel(Background());
    std::vector<Context> parents(6, WithCancel(root.ctx).ctx);
    const Chan<> turn(1);
    std::atomic<int> made = 0;
    InParallel(6, [&](int id) {
      std::mt19937_64 random(seed + id + round);
      std::vector<Context> kept;
      for (int i = 0; i < 200; ++i) {
        if (i < 50) turn.Send(), (void)turn.Recv();
        const auto timeout = std::chrono::microseconds(random() % 200);
        const CancelContext child =
            random() % 2 == 0 ? WithCancel(parents[id]) : WithTimeout(parents[id], timeout);
        if (random() % 4 == 0) child.cancel();
        if (random() % 2 == 0) kept.push_back(WithCancel(child.ctx).ctx);
        if (++made == (round % 2 == 0 ? 900 : 1200)) root.cancel();
      }
      parents[id] = Background();
      for (const Context& ctx : kept) EXPECT_EQ(ctx.Done().Recv(), std::nullopt);
    });
  }
}

TEST_P(ContextTest, DeepChainsNeedNoDeepStack) {
  goro::Run([] {
    for (const bool cancel : {true, false}) {
      const CancelContext root = WithTimeout(WithValue(Background(), kName, "root"), 1h);
      Context ctx = root.ctx;
      for (int i = 0; i < 100'000; ++i) ctx = WithValue(WithCancel(ctx).ctx, kNumber, i);
      EXPECT_EQ(*ctx.Value(kName), "root");
      EXPECT_EQ(ctx.Deadline(), root.ctx.Deadline());
      if (cancel) root.cancel();
      EXPECT_EQ(IsDone(ctx), cancel);
    }
  });
}

TEST_P(ContextAfterFuncTest, RunsAsAGoroutineOnceTheContextEnds) {
  const CancelContext scope = WithCancel(Background());
  const Chan<> ran;
  const StopFunc stop = AfterFunc(scope.ctx, [ran] { ran.Send(); });
  WaitUntilOthersParked();
  EXPECT_FALSE(ran.TryRecv());
  scope.cancel();
  EXPECT_FALSE(stop());
  EXPECT_TRUE(ran.Recv());
  AfterFunc(scope.ctx, [ran, only = std::make_unique<int>()] { ran.Send(); });
  EXPECT_TRUE(ran.Recv());
  AfterFunc(WithCancel(WithTimeout(Background(), 1ms).ctx).ctx, [ran] { ran.Send(); });
  EXPECT_TRUE(ran.Recv());
}

TEST_P(ContextAfterFuncTest, StopDestroysTheFunctionOnce) {
  const CancelContext scope = WithCancel(Background());
  for (const Context& ctx : {scope.ctx, Background()}) {
    bool destroyed = false;
    const StopFunc stop = AfterFunc(ctx, [token = SlowToDestroy(destroyed)] { ADD_FAILURE(); });
    EXPECT_TRUE(stop());
    EXPECT_TRUE(destroyed);
    EXPECT_FALSE(stop());
  }
  scope.cancel();
}

TEST_P(ContextAfterFuncTest, OfStopAndCancelExactlyOneWins) {
  goro::Run([] {
    WaitGroup outcomes;
    for (int i = 0; i < Rounds(3000); ++i) {
      outcomes.Add(1);  // A second outcome would panic, and none would hang.
      const CancelContext scope = WithCancel(Background());
      const StopFunc stop = AfterFunc(scope.ctx, [&] { outcomes.Done(); });
      Go(scope.cancel);
      if (i % 2 == 0) Gosched();
      if (stop()) outcomes.Done();
      outcomes.Wait();
      EXPECT_FALSE(stop());
    }
  });
}

TEST_P(ContextAfterFuncTest, FunctionIsFreedOnceNothingCanEndTheContext) {
  goro::Run([] {
    bool destroyed = false;
    std::optional<CancelFunc> cancel;
    {
      const CancelContext root = WithCancel(Background());
      cancel = root.cancel;
      Context ctx = root.ctx;
      for (int i = 0; i < 100'000; ++i) ctx = WithCancel(ctx).ctx;
      AfterFunc(ctx, [token = SlowToDestroy(destroyed)] { ADD_FAILURE(); });
    }
    EXPECT_FALSE(destroyed);
    cancel.reset();
    EXPECT_TRUE(destroyed);
  });
}

}  // namespace
}  // namespace goro::test
