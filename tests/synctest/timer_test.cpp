// Sleep, After, AfterFunc, Timer and Ticker, on virtual time, where every instant can be exact.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "goro/goro.hpp"
#include "goro/synctest.hpp"

namespace goro {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// A test whose body runs in a bubble, under several schedules. `start` is when it began.
#define TIMER_TEST(name)                                                 \
  void name(TimePoint start);                                            \
  TEST(TimerTest, name) {                                                \
    synctest::Run([] { name(Now()); });                                  \
    synctest::Explore(detail::kSanitized ? 2 : 10, [] { name(Now()); }); \
  }                                                                      \
  void name([[maybe_unused]] TimePoint start)

void Pass(nanoseconds duration) {
  Sleep(duration);
  synctest::Wait();
}

// Looks in each way that does not wait.
bool IsEmpty(const RecvChan<TimePoint>& channel) {
  return !channel.TryRecv() && Select(Recv(channel), Default()) == 1;
}

TIMER_TEST(SleepTakesExactlyItsDuration) {
  Sleep(100ms);
  Sleep(1.5s);
  SleepUntil(Now() + 1ns);
  EXPECT_EQ(Now() - start, 1600ms + 1ns);
}

TIMER_TEST(SleepThatIsNotPositiveReturnsAtOnce) {
  Sleep(0s);
  Sleep(-1h);
  Sleep(std::chrono::hours::min());
  SleepUntil(start - 1s);
  EXPECT_EQ(Now(), start);
}

TIMER_TEST(SleepersWakeInOrderOfDeadline) {
  const Chan<int> order(50);
  for (int i = 0; i < 50; ++i)
    Go([order, rank = i * 37 % 50] { Sleep(rank * 1s), order.Send(rank); });
  for (int rank = 0; rank < 50; ++rank) EXPECT_EQ(order.Recv(), rank);
}

TIMER_TEST(AfterSendsItsDeadlineOnce) {
  const RecvChan<TimePoint> channel = After(1s);
  Pass(1s - 1ns);
  EXPECT_TRUE(IsEmpty(channel));
  EXPECT_EQ(channel.Recv(), start + 1s);
  Pass(1h);
  EXPECT_TRUE(IsEmpty(channel));
}

TIMER_TEST(LateReceiverGetsTheTimeItWasDue) {
  const RecvChan<TimePoint> channel = After(1s);
  Sleep(1h);
  EXPECT_EQ(channel.TryRecv(), start + 1s);
}

TIMER_TEST(TimerThatIsNotPositiveIsReadyAtOnce) {
  EXPECT_TRUE(After(0s).TryRecv());
  EXPECT_EQ(Select(Recv(After(-1s)), Default()), 0);
  EXPECT_TRUE(After(std::chrono::hours::min()).Recv());
  EXPECT_EQ(Now(), start);
}

TIMER_TEST(HugeDurationNeverFiresAndHoldsNoOtherBack) {
  const Timer huge(std::chrono::hours::max());
  const Ticker slow(nanoseconds::max());
  const Timer function = AfterFunc(1e30s, [] { ADD_FAILURE(); });
  EXPECT_EQ(Select(Recv(huge.C()), Recv(slow.C()), Timeout(nanoseconds::max()), Recv(After(1s))),
            3);
  EXPECT_TRUE(huge.Stop());
  EXPECT_TRUE(function.Stop());
}

TIMER_TEST(ChannelOfATimerLooksUnbuffered) {
  const Timer timer(1s);
  Pass(2s);
  EXPECT_EQ(timer.C().Len(), 0);
  EXPECT_EQ(timer.C().Cap(), 0);
  EXPECT_TRUE(timer.C().TryRecv());
}

TIMER_TEST(StopIsTrueOnceAndSilencesTheTimer) {
  const Timer timer(1s);
  EXPECT_TRUE(timer.Stop());
  EXPECT_FALSE(timer.Stop());
  Pass(1h);
  EXPECT_TRUE(IsEmpty(timer.C()));
}

TIMER_TEST(StopAndResetAreTrueUntilTheValueIsReceived) {
  const Timer timer(1s);
  Pass(2s);
  EXPECT_TRUE(timer.Stop());
  EXPECT_TRUE(IsEmpty(timer.C()));
  EXPECT_FALSE(timer.Reset(1s));
  Pass(2s);
  EXPECT_TRUE(timer.Reset(1s));
  EXPECT_TRUE(IsEmpty(timer.C()));
  EXPECT_EQ(timer.C().Recv(), start + 5s);
  EXPECT_FALSE(timer.Stop());
}

TIMER_TEST(ResetMovesTheDeadlineEitherWay) {
  const Timer sooner(1h);
  const Timer later(1s);
  EXPECT_TRUE(sooner.Reset(2s));
  EXPECT_TRUE(later.Reset(3s));
  EXPECT_EQ(Select(Recv(sooner.C()), Recv(later.C())), 0);
  EXPECT_EQ(Now(), start + 2s);
  EXPECT_EQ(later.C().Recv(), start + 3s);
  EXPECT_FALSE(later.Reset(0s));
  EXPECT_TRUE(later.C().TryRecv());
}

TIMER_TEST(ResetReachesAParkedReceiver) {
  const Timer timer(1h);
  WaitGroup group;
  group.Go([&] { EXPECT_EQ(timer.C().Recv(), start + 1s); });
  synctest::Wait();
  timer.Stop();
  timer.Reset(1s);
  group.Wait();
}

TIMER_TEST(OneOfManyReceiversGetsTheValue) {
  const Timer timer(1s);
  std::atomic<int> received{0};
  WaitGroup group;
  for (int i = 0; i < 4; ++i) {
    group.Go([&] { received += Select(Recv(timer.C()), Timeout(2s)) == 0 ? 1 : 0; });
  }
  group.Wait();
  EXPECT_EQ(received, 1);
}

TIMER_TEST(OfStopAndReceiveExactlyOneWins) {
  const Timer timer(1s);
  const Chan<bool> stopped(1);
  Go([=] { Sleep(1s), stopped.Send(timer.Stop()); });
  Sleep(1s);
  const bool received = timer.C().TryRecv().has_value();
  EXPECT_NE(stopped.Recv(), received);
}

TIMER_TEST(ManyTimersFireInOrderAfterStopsAndResets) {
  std::vector<Timer> timers;
  for (int i = 0; i < 200; ++i) timers.emplace_back((i * 83 % 200 + 1) * 1ms);
  for (int i = 0; i < 200; ++i)
    EXPECT_TRUE(i % 3 == 0 ? timers[i].Stop() : timers[i].Reset(i * 1ms));
  for (int i = 0; i < 200; ++i) {
    if (i % 3 == 0) continue;
    timers[i].C().Recv();
    EXPECT_EQ(Now(), start + i * 1ms);
  }
  for (const Timer& timer : timers) EXPECT_TRUE(IsEmpty(timer.C()));
}

TIMER_TEST(ChannelOutlivesItsTimerAndTicker) {
  const RecvChan<TimePoint> once = Timer(1s).C();
  const RecvChan<TimePoint> ticks = Ticker(1s).C();
  EXPECT_EQ(once.Recv(), start + 1s);
  EXPECT_EQ(ticks.Recv(), start + 1s);
  EXPECT_EQ(ticks.Recv(), start + 2s);
}

TIMER_TEST(AfterFuncRunsOnceEvenIfDropped) {
  const Chan<TimePoint> ran(2);
  EXPECT_FALSE(AfterFunc(1s, [ran] { ran.Send(Now()); }).C());
  Pass(1h);
  EXPECT_EQ(ran.TryRecv(), start + 1s);
  EXPECT_EQ(ran.Len(), 0);
}

TIMER_TEST(AfterFuncThatIsNotPositiveRunsWithoutTimePassing) {
  int runs = 0;
  AfterFunc(-1s, [&] { ++runs; });
  synctest::Wait();
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(Now(), start);
}

TIMER_TEST(AfterFuncMayStartTheNext) {
  const Chan<> done;
  std::function<void(int)> step = [&](int left) {
    left == 0 ? done.Close() : (void)AfterFunc(1s, [&step, left] { step(left - 1); });
  };
  step(10);
  done.Recv();
  EXPECT_EQ(Now() - start, 10s);
  synctest::Wait();
}

TIMER_TEST(StoppedFunctionNeverRunsAndIsDestroyed) {
  const auto token = std::make_shared<int>();
  EXPECT_TRUE(AfterFunc(1s, [token] { ADD_FAILURE(); }).Stop());
  EXPECT_EQ(token.use_count(), 1);
  Pass(1h);
}

TIMER_TEST(FunctionThatBlocksHoldsNoOtherBackAndMayRunAgain) {
  std::atomic<int> running{0};
  const Chan<> finish;
  const Timer timer = AfterFunc(1s, [&running, finish] { ++running, finish.Recv(); });
  Pass(1s);
  EXPECT_FALSE(timer.Stop());
  EXPECT_FALSE(timer.Reset(1s));
  EXPECT_TRUE(timer.Reset(2s));
  Pass(1s);
  EXPECT_EQ(running, 1);
  Pass(1s);
  EXPECT_EQ(running, 2);
  finish.Close();
}

TIMER_TEST(TickerKeepsItsPaceWhileTheReceiverWorks) {
  const Ticker ticker(1s);
  for (int tick = 1; tick <= 10; ++tick) {
    EXPECT_EQ(ticker.C().Recv(), start + tick * 1s);
    Sleep(300ms);
  }
}

TIMER_TEST(TickerDropsTheTicksThatAreMissed) {
  const Ticker ticker(1s);
  Sleep(5500ms);
  EXPECT_EQ(ticker.C().Recv(), start + 1s);
  EXPECT_TRUE(IsEmpty(ticker.C()));
  EXPECT_EQ(ticker.C().Recv(), start + 6s);
}

TIMER_TEST(StoppedTickerLeavesNoTickAndStaysOpen) {
  const Ticker ticker(1s);
  Pass(1s);
  ticker.Stop();
  ticker.Stop();
  EXPECT_EQ(Select(Recv(ticker.C()), Timeout(1h)), 1);
}

TIMER_TEST(TickerResetLeavesNoTickAndSetsTheNewPace) {
  const Ticker ticker(1s);
  Pass(1500ms);
  ticker.Reset(10s);
  EXPECT_EQ(ticker.C().Recv(), start + 11500ms);
  EXPECT_EQ(ticker.C().Recv(), start + 21500ms);
  ticker.Stop();
  ticker.Reset(1s);
  EXPECT_EQ(ticker.C().Recv(), start + 22500ms);
}

TEST(TimerTest, MisuseThrowsPanic) {
  EXPECT_THROW(Ticker(0s), Panic);
  EXPECT_THROW(Ticker(-1s), Panic);
  EXPECT_THROW(Ticker(1h).Reset(0s), Panic);
  EXPECT_THROW(Ticker().Reset(1s), Panic);
  EXPECT_THROW(Timer().Stop(), Panic);
  EXPECT_THROW(Timer().Reset(1s), Panic);
  EXPECT_NO_THROW(Ticker().Stop());
}

TEST(TimerTest, CopiesAreOneTimer) {
  const Timer timer(1h);
  const std::unordered_set<Timer> timers{timer, timer, Timer(1h), Timer()};
  EXPECT_EQ(timers.size(), 3);
  EXPECT_TRUE(timers.find(timer)->Stop());
  EXPECT_FALSE(timer.Stop());
}

// On the real clock only the lower bounds can be promised.
TEST(TimerTest, NothingFiresEarlyOnTheRealClock) {
  const TimePoint start = Now();
  const Chan<TimePoint> ran;
  AfterFunc(3ms, [ran] { ran.Send(Now()); });
  const Ticker ticker(1ms);
  Sleep(1ms);
  EXPECT_GE(Now(), start + 1ms);
  EXPECT_GE(After(1ms).Recv(), start + 2ms);
  EXPECT_GE(ran.Recv(), start + 3ms);
  for (int tick = 1; tick <= 3; ++tick) EXPECT_GE(ticker.C().Recv(), start + tick * 1ms);
}

}  // namespace
}  // namespace goro
