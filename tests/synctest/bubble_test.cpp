// What a bubble promises: its clock, its schedules, its failures, and how it meets the outside.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "goro/detail/census.hpp"
#include "goro/goro.hpp"
#include "goro/net.hpp"
#include "goro/synctest.hpp"
#include "support/runtime_test.hpp"

namespace goro {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

GORO_SUITE(BubbleTest);

auto FailsWith(auto text) { return ThrowsMessage<synctest::Failure>(text); }

// The function that runs `f` in a bubble, for FailsWith.
auto Bubbled(auto f) {
  return [f] { synctest::Run({.seed = 3}, f); };
}

// Everything that a busy little program did, in order.
std::string Story() {
  std::string story;
  Mutex mutex;
  const auto tell = [&](int event) {
    const std::scoped_lock lock(mutex);
    story += std::to_string(event) + ' ';
  };
  const Chan<int> left(1);
  const Chan<int> right;
  const CancelContext limit = WithTimeout(Background(), 3ms);
  WaitGroup group;
  for (int id = 0; id < 4; ++id) {
    group.Go([&, id] {
      while (limit.ctx.Err().ok()) {
        const CancelContext child = WithCancel(limit.ctx);
        tell(10 * id + Select(Send(left, id), Recv(left), Send(right, id), Recv(right), Default()));
        tell(10 * id + Select(Recv(right), Recv(child.ctx.Done()), Timeout(500us)));
      }
    });
  }
  group.Wait();
  return story;
}

std::string StoryOf(uint64_t seed) {
  std::string story;
  synctest::Run({.seed = seed}, [&] { story = Story(); });
  return story;
}

TEST_P(BubbleTest, ClockStartsAtOnePointAndMovesOnlyBySleeping) {
  std::set<TimePoint> starts;
  synctest::Explore(3, [&] {
    const TimePoint start = Now();
    starts.insert(start);
    Gosched();
    EXPECT_EQ(Now(), start);
    Sleep(24h);
    EXPECT_EQ(Now() - start, 24h);
  });
  EXPECT_EQ(starts.size(), 1);
  const TimePoint before = std::chrono::steady_clock::now();
  const TimePoint outside = Now();
  EXPECT_TRUE(before <= outside && outside <= std::chrono::steady_clock::now());
}

TEST_P(BubbleTest, SeedGivesOneScheduleWhateverTheProcs) {
  std::set<std::string> stories;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    GOMAXPROCS(GetParam());
    const std::string story = StoryOf(seed);
    GOMAXPROCS(3);
    EXPECT_EQ(goro::Run([seed] { return StoryOf(seed); }), story) << "seed " << seed;
    stories.insert(story);
  }
  EXPECT_EQ(stories.size(), 12);
}

TEST_P(BubbleTest, AnotherGoroutineMayRunJustBeforeARepeatedPoll) {
  std::set<bool> outcomes;
  synctest::Explore(200, [&] {
    const Chan<> question(1);
    const Chan<> answer(1);
    Go([=] { question.Recv(), answer.Send(); });
    answer.TryRecv();
    question.Send();
    outcomes.insert(answer.TryRecv().has_value());
  });
  EXPECT_EQ(outcomes.size(), 2);
}

TEST_P(BubbleTest, BubblesRunAtOnceWithoutMeeting) {
  const std::string expected = StoryOf(5);
  WaitGroup group;
  for (int i = 0; i < 6; ++i) group.Go([&] { EXPECT_EQ(StoryOf(5), expected); });
  const std::jthread thread([&] { EXPECT_EQ(StoryOf(5), expected); });
  group.Wait();
}

TEST_P(BubbleTest, WaitReturnsOnceOthersAreBlockedAndTakesNoTime) {
  synctest::Explore(20, [] {
    const TimePoint start = Now();
    int stage = 0;
    const Chan<> next;
    Go([&] {
      Gosched();
      stage = 1;
      next.Recv();
      stage = 2;
      Sleep(1s);
      stage = 3;
    });
    synctest::Wait();
    EXPECT_EQ(stage, 1);
    next.Send();
    synctest::Wait();
    EXPECT_EQ(Now(), start);
    Sleep(1s);
    synctest::Wait();
    EXPECT_EQ(stage, 3);
  });
}

TEST_P(BubbleTest, MisuseThrowsPanic) {
  EXPECT_THROW(synctest::Wait(), Panic);
  synctest::Run([] { EXPECT_THROW(synctest::Run([] {}), Panic); });
  EXPECT_THAT(Bubbled([] { Go(synctest::Wait), synctest::Wait(); }),
              FailsWith(HasSubstr("another Wait is in progress")));
}

TEST_P(BubbleTest, ContextsAndPipesFollowTheClock) {
  synctest::Explore(20, [] {
    const TimePoint start = Now();
    const CancelContext limit = WithTimeout(Background(), 1h);
    Sleep(1h - 1ns);
    synctest::Wait();
    EXPECT_TRUE(limit.ctx.Err().ok());
    limit.ctx.Done().Recv();
    EXPECT_EQ(Now() - start, 1h);

    const auto [near, far] = net::Pipe();
    EXPECT_TRUE(near.SetReadDeadline(start + 2h).ok());
    std::array<char, 1> byte{};
    EXPECT_TRUE(absl::IsDeadlineExceeded(near.Read(byte).status()));
    EXPECT_EQ(Now() - start, 2h);
  });
}

TEST_P(BubbleTest, TimeMovesPastALockThatASleeperHolds) {
  synctest::Explore(5, [] {
    const TimePoint start = Now();
    Mutex mutex;
    WaitGroup group;
    for (int i = 0; i < 3; ++i) group.Go([&] { mutex.Lock(), Sleep(1h), mutex.Unlock(); });
    group.Wait();
    EXPECT_EQ(Now() - start, 3h);
  });
}

TEST_P(BubbleTest, DeadlockNamesSeedAndGoroutines) {
  EXPECT_THAT(Bubbled([] {
                Go(GoOptions{.name = "sender"}, [] { Chan<>().Send(); });
                Chan<>().Recv();
              }),
              FailsWith(AllOf(HasSubstr("seed 3: deadlock"), HasSubstr("\"sender\""),
                              HasSubstr("chan send"), HasSubstr("chan receive"),
                              HasSubstr("bubble_test.cpp:"))));
}

TEST_P(BubbleTest, SleeperThatOutlivesTheFunctionHasLeaked) {
  EXPECT_THAT(Bubbled([] { Go([] { Sleep(1s); }); }),
              FailsWith(AllOf(HasSubstr("leak"), HasSubstr("sleep"))));
}

TEST_P(BubbleTest, ExceptionInAnyGoroutineFailsTheRun) {
  const auto throws = [] { throw std::range_error("too far"); };
  EXPECT_THAT(Bubbled(throws), FailsWith(HasSubstr("std::range_error: too far")));
  EXPECT_THAT(Bubbled([throws] { Go(throws), Sleep(1s), ADD_FAILURE() << "it ran on"; }),
              FailsWith(HasSubstr("std::range_error: too far")));
}

TEST_P(BubbleTest, GoroutinesOfAFailedRunAreGoneForGood) {
  const int64_t before = NumGoroutine();
  const Chan<> outside;
  EXPECT_THAT(
      Bubbled([&] { Go(GoOptions{.name = "straggler"}, [&] { outside.Recv(), ADD_FAILURE(); }); }),
      FailsWith(HasSubstr("straggler")));
  outside.Close();
  EXPECT_EQ(NumGoroutine(), before);
  EXPECT_EQ(detail::CountOthersRunnable(), 0);
  EXPECT_THAT(DumpGoroutines(), Not(HasSubstr("straggler")));
  synctest::Run([] { Sleep(1s); });
}

TEST_P(BubbleTest, UnreadTickerNeitherSpinsNorHidesADeadlock) {
  synctest::Run([] {
    const TimePoint start = Now();
    const Ticker ticker(1ns);
    Sleep(24h);
    EXPECT_EQ(ticker.C().Recv(), start + 1ns);
    EXPECT_EQ(ticker.C().Recv(), start + 24h + 1ns);
  });
  EXPECT_THAT(Bubbled([] {
                const Ticker ticker(1s);
                Chan<>().Recv();
              }),
              FailsWith(HasSubstr("deadlock")));
}

TEST_P(BubbleTest, PendingFunctionIsDestroyedAndNeverRuns) {
  const auto token = std::make_shared<int>();
  synctest::Run([&] { AfterFunc(1s, [token] { ADD_FAILURE(); }); });
  EXPECT_EQ(token.use_count(), 1);
  synctest::Run([] { Sleep(1h); });
}

TEST_P(BubbleTest, TimerOfAnEndedBubbleCannotBeSet) {
  Timer timer;
  synctest::Run([&] { timer = Timer(1s); });
  EXPECT_FALSE(timer.Stop());
  EXPECT_DEATH(timer.Reset(1s), "after the bubble that made it had ended");
}

// Runs `wait` in a bubble, and `release` outside once the bubble has had time to go wrong.
void ExpectClockHeld(auto wait, auto release) {
  const std::jthread outsider([&] { std::this_thread::sleep_for(20ms), release(); });
  synctest::Run([&] {
    const TimePoint start = Now();
    WaitGroup sleeper;
    sleeper.Go([] { Sleep(1s); });
    wait();
    EXPECT_EQ(Now(), start);
    sleeper.Wait();
  });
}

TEST_P(BubbleTest, WaitsThatTheOutsideMayEndHoldTheClock) {
  const Chan<> channel;
  ExpectClockHeld([&] { channel.Recv(); }, [&] { channel.Send(); });
  ExpectClockHeld([&] { Select(Recv(channel), Timeout(1ms)); }, [&] { channel.Send(); });
  WaitGroup group;
  group.Add(1);
  ExpectClockHeld([&] { group.Wait(); }, [&] { group.Done(); });

  Mutex mutex;
  mutex.Lock();
  group.Go([&] { channel.Recv(), Sleep(20ms), mutex.Unlock(); });
  ExpectClockHeld([&] { channel.Send(), mutex.Lock(), mutex.Unlock(); }, [] {});
  group.Wait();
}

TEST_P(BubbleTest, ChannelFromOutsideIsDurableWhenNothingThereCanRun) {
  const Chan<int> channel;
  synctest::Run([&] {
    Go([&] { Sleep(1h), channel.Send(7); });
    EXPECT_EQ(channel.Recv(), 7);
  });
}

TEST_P(BubbleTest, RealSocketWorksAndHoldsTheClock) {
  synctest::Explore(3, [] {
    const TimePoint start = Now();
    const net::Listener listener = net::Listen("tcp", "127.0.0.1:0").value();
    WaitGroup group;
    group.Go([] { Sleep(1s); });
    group.Go([&] {
      const net::Conn conn = listener.Accept().value();
      EXPECT_EQ(net::Copy(conn, conn).value(), 1);
    });
    const net::Conn conn = net::Dial("tcp", listener.Addr().String()).value();
    std::array<char, 1> byte{};
    EXPECT_TRUE(conn.Write("x").ok());
    EXPECT_EQ(conn.Read(byte).value(), 1);
    EXPECT_TRUE(conn.SetReadDeadline(Now() + 2ms).ok());
    EXPECT_TRUE(absl::IsDeadlineExceeded(conn.Read(byte).status()));
    EXPECT_EQ(Now(), start);
    EXPECT_TRUE(conn.Close().ok());
    group.Wait();
  });
}

TEST_P(BubbleTest, BlockingCallLetsOthersRun) {
  synctest::Explore(5, [] {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    WaitGroup group;
    group.Go([&] { EXPECT_EQ(write(ends[1], "x", 1), 1); });
    char byte = 0;
    EXPECT_EQ(Blocking([&] { return read(ends[0], &byte, 1); }), 1);
    group.Wait();
    for (const int end : ends) close(end);
  });
}

TEST_P(BubbleTest, GoroutineThatBlocksItsThreadLetsOthersRun) {
  synctest::Explore(3, [] {
    std::mutex mutex;
    WaitGroup group;
    for (int i = 0; i < 2; ++i) {
      group.Go([&] {
        const std::scoped_lock lock(mutex);
        Gosched();
      });
    }
    group.Wait();
  });
}

TEST_P(BubbleTest, GoroutineThatPollsLetsOthersRun) {
  synctest::Run([] {
    const Chan<> channel(1);
    Go([channel] { channel.Send(); });
    while (!channel.TryRecv()) {
    }
  });
}

TEST(BubbleOnceTest, GoroutineThatSpinsLetsOthersRun) {
  GOMAXPROCS(1);
  std::atomic<bool> flag{false};
  synctest::Run([&] {
    Go([&] { flag.store(true); });
    while (!flag.load()) {
    }
  });
}

TEST_P(BubbleTest, LockedGoroutineKeepsItsThread) {
  synctest::Explore(5, [] {
    WaitGroup group;
    for (const bool unlock : {false, true}) {
      group.Go([unlock] {
        LockOSThread();
        const pid_t thread = gettid();
        Gosched();
        Sleep(1h);
        EXPECT_EQ(gettid(), thread);
        if (unlock) UnlockOSThread();
      });
    }
    group.Wait();
  });
}

TEST(BubbleOnceTest, FailedRunDoesNotHideALaterDeadlock) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    EXPECT_THROW(synctest::Run([] { Go(Gosched), throw 1; }), synctest::Failure);
    Chan<>().Recv();
  };
  EXPECT_DEATH(program(), "all goroutines are asleep");
}

}  // namespace
}  // namespace goro
