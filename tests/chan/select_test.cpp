// Select and Selector.
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <string>

#include "sync/support.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;

GORO_SUITE(SelectTest);
GORO_SUITE(SelectorTest);

template <class T = int>
Chan<T> Closed() {
  const Chan<T> ch;
  ch.Close();
  return ch;
}

// Each pair of consecutive choices is counted, so taking turns fails too. The margin is eight
// standard deviations.
void ExpectUniform(const std::vector<int>& ready, const std::function<int()>& choose) {
  constexpr int kEach = 400;
  std::map<std::pair<int, int>, int> counts;
  for (size_t i = 0; i < kEach * ready.size() * ready.size(); ++i) ++counts[{choose(), choose()}];
  EXPECT_EQ(counts.size(), ready.size() * ready.size());
  for (const int first : ready) {
    for (const int second : ready) {
      EXPECT_NEAR((counts[{first, second}]), kEach, 8 * std::sqrt(kEach));
    }
  }
}

TEST_P(SelectTest, RunsOnlyTheReadyCase) {
  const Chan<int> empty;
  const Chan<int> ready(1);
  std::optional<int> untouched = 1;
  std::optional<int> got;
  const auto never = [] { ADD_FAILURE(); };
  EXPECT_EQ(Select(Recv(empty, never), Send(ready, 5), Send(empty, 1, never), Default(never)), 1);
  EXPECT_EQ(Select(Recv(empty, &untouched), Send(ready, 6), Recv(ready, &got), Timeout(1h)), 2);
  EXPECT_EQ(untouched, 1);
  EXPECT_EQ(got, 5);
  EXPECT_EQ(Select(Recv(ready), Default(), Send(empty, 1)), 1);
  EXPECT_EQ(Select(Default()), 0);
}

TEST_P(SelectTest, AClosedChannelIsReadyAndEmptiesTheTarget) {
  std::optional<int> got = 1;
  EXPECT_EQ(Select(Default(), Recv(Closed(), &got)), 1);
  EXPECT_EQ(got, std::nullopt);
  got = 1;
  Select(Recv(Closed(), [&](std::optional<int> value) { got = value; }));
  EXPECT_EQ(got, std::nullopt);
}

TEST_P(SelectTest, NilChannelsAreNeverReady) {
  const Chan<int> nil = nullptr;
  EXPECT_EQ(Select(Recv(nil), Send(nil, 1), Default()), 2);
  EXPECT_EQ(Select(Recv(nil), Send(nil, 1), Timeout(1us)), 2);
  EXPECT_EQ(Select(Recv(nil), Recv(Closed()), Send(nil, 1)), 1);
}

TEST_P(SelectTest, SendingOnAClosedChannelPanicsEvenWhileParked) {
  EXPECT_THAT([] { Select(Send(Closed(), 1), Default()); }, PanicsWith("send on closed channel"));
  const Chan<int> ch;
  const Chan<int> other;
  WaitGroup group;
  GoAndSettle(group, [&] {
    EXPECT_THAT([&] { Select(Recv(other), Send(ch, 1)); }, PanicsWith("send on closed channel"));
  });
  ch.Close();
  group.Wait();
  EXPECT_FALSE(other.TrySend(1)) << "the select has left a waiter behind";
}

TEST_P(SelectTest, ChoosesUniformlyAmongTheReadyCases) {
  const Chan<int> idle;
  const Chan<int> closed = Closed();
  const Chan<> room(10'000);
  goro::Run([&] {
    ExpectUniform({0, 3, 4}, [&] {
      return Select(Recv(closed), Recv(idle), Send(idle, 1), Send(room), Timeout(0s), Default());
    });
    ExpectUniform({0, 1}, [&] { return Select(Recv(closed), Recv(closed)); });
  });
}

TEST_P(SelectTest, EveryKindOfOperationWakesAParkedSelect) {
  const std::vector<std::pair<int, std::function<void(Chan<int>, Chan<int>)>>> wakers{
      {0, [](auto in, auto /*out*/) { in.Send(1); }},
      {0, [](auto in, auto /*out*/) { EXPECT_TRUE(in.TrySend(1)); }},
      {0, [](auto in, auto /*out*/) { in.Close(); }},
      {0, [](auto in, auto /*out*/) { EXPECT_EQ(Select(Send(in, 1), Default()), 0); }},
      {1, [](auto /*in*/, auto out) { EXPECT_EQ(out.Recv(), 2); }},
      {1, [](auto /*in*/, auto out) { EXPECT_EQ(out.TryRecv(), 2); }},
      {1, [](auto /*in*/, auto out) { EXPECT_EQ(Select(Recv(out), Default()), 0); }}};
  for (const auto& waker : wakers) {
    const Chan<int> in;
    const Chan<int> out;
    WaitGroup group;
    GoAndSettle(group,
                [&] { EXPECT_EQ(Select(Recv(in), Send(out, 2), Timeout(1h)), waker.first); });
    waker.second(in, out);
    EXPECT_EQ(out.TryRecv(), std::nullopt) << "the select is decided";
    group.Wait();
  }
}

TEST_P(SelectTest, DoesNotMeetItselfOnOneChannel) {
  const Chan<int> ch;
  EXPECT_EQ(Select(Send(ch, 1), Recv(ch), Default()), 2);
  EXPECT_EQ(Select(Send(ch, 1), Recv(ch), Timeout(100us)), 2);
}

TEST_P(SelectTest, TwoSelectsThatEachSendAndReceiveOnOneChannelMeet) {
  const Chan<int> ch;
  std::atomic<int> sends = 0;
  WaitGroup group;
  for (const int id : {0, 1}) {
    group.Go([&, id] {
      for (int i = 0; i < 1000; ++i) {
        Select(Send(ch, id, [&] { ++sends; }),
               Recv(ch, [&](std::optional<int> from) { EXPECT_EQ(from, 1 - id); }));
      }
    });
  }
  group.Wait();
  EXPECT_EQ(sends, 1000);
}

TEST_P(SelectTest, TheSameChannelTwiceTakesOneValueAndLeavesOtherWaitersInPlace) {
  const Chan<int> ch;
  const Chan<int> escape;
  WaitGroup group;
  GoAndSettle(group, [&] { EXPECT_LT(Select(Recv(ch), Recv(ch)), 2); });
  GoAndSettle(group, [&] { EXPECT_EQ(ch.Recv(), 2); });
  GoAndSettle(group, [&] { EXPECT_EQ(Select(Recv(ch), Recv(escape), Recv(ch)), 1); });
  GoAndSettle(group, [&] { EXPECT_EQ(ch.Recv(), 3); });
  escape.Send(0);
  for (const int value : {1, 2, 3}) ch.Send(value);
  group.Wait();
  EXPECT_FALSE(ch.TrySend(4));
}

TEST_P(SelectTest, APollThatHasFailedSeesEveryWayOfBecomingReady) {
  const std::vector<std::pair<int, std::function<void(Chan<int>)>>> makers{
      {0, [](auto ch) { ch.Send(1); }},
      {1, [](auto ch) { ch.Send(1); }},
      {1, [](auto ch) { EXPECT_TRUE(ch.TrySend(1)); }},
      {0, [](auto ch) { Select(Send(ch, 1), Timeout(1h)); }},
      {1, [](auto ch) { Select(Send(ch, 1), Timeout(1h)); }}};
  const std::vector<std::function<bool(Chan<int>)>> polls{
      [](auto ch) { return ch.TryRecv().has_value(); },
      [](auto ch) { return Select(Recv(ch), Default()) == 0; }};
  for (const auto& maker : makers) {
    const Chan<int> ch(maker.first);
    for (const auto& poll : polls) {
      EXPECT_FALSE(poll(ch));
      WaitGroup group;
      GoAndSettle(group, [&] { maker.second(ch); });
      ASSERT_TRUE(poll(ch));
      group.Wait();
      EXPECT_FALSE(poll(ch));
    }
    ch.Close();
    EXPECT_TRUE(polls.back()(ch));
  }
}

TEST_P(SelectTest, APollThatFoundNoRoomSeesEveryWayOfGettingSome) {
  const std::vector<std::function<void(Chan<int>)>> takers{
      [](auto ch) { ch.Recv(); }, [](auto ch) { ch.TryRecv(); },
      [](auto ch) { Select(Recv(ch), Timeout(1h)); }};
  const std::vector<std::function<bool(Chan<int>)>> polls{
      [](auto ch) { return ch.TrySend(1); },
      [](auto ch) { return Select(Send(ch, 1), Default()) == 0; }};
  for (const auto& poll : polls) {
    const Chan<int> ch(1);
    for (const auto& take : takers) {
      ASSERT_TRUE(poll(ch));
      EXPECT_FALSE(poll(ch));
      take(ch);
    }
    EXPECT_TRUE(poll(ch));
    EXPECT_FALSE(poll(ch));
    ch.Close();
    EXPECT_THAT([&] { poll(ch); }, PanicsWith("send on closed channel"));
  }
}

// Whichever writes second must see the other's write, though neither poll takes a lock.
TEST_P(SelectTest, OfTwoThatEachSendAndThenPollOneSeesTheOther) {
  constexpr size_t kRounds = Rounds(30'000);
  std::array<std::vector<Chan<>>, 2> flags;
  for (size_t round = 0; round < kRounds; ++round) {
    for (auto& side : flags) side.emplace_back(1);
    if (round % 4 != 0) flags[0][round].TryRecv();  // The others are asked for their length.
    flags[1][round].TryRecv();
  }
  std::array<std::vector<bool>, 2> saw;
  std::atomic<size_t> arrivals = 0;
  InParallel(2, [&](int side) {
    for (size_t round = 0; round < kRounds; ++round) {
      ++arrivals;
      // It keeps the two in step while both have a core, and gives up on one that has none.
      for (int spins = 0; spins < 1000 && arrivals < 2 * (round + 1); ++spins) {
      }
      round % 2 == 0 ? flags[side][round].Send() : flags[side][round].Close();
      const Chan<>& other = flags[1 - side][round];
      saw[side].push_back(side == 1 && round % 4 == 0 ? other.Len() == 1
                                                      : Select(Recv(other), Default()) == 0);
    }
  });
  for (size_t round = 0; round < kRounds; ++round) ASSERT_TRUE(saw[0][round] || saw[1][round]);
}

// One of the channels is ready at every instant.
TEST_P(SelectTest, DefaultIsNotChosenWhileReadinessMovesBetweenChannels) {
  for (int round = 0; round < 500; ++round) {
    const Chan<int> first(1);
    const Chan<int> second(1);
    if (round % 2 == 0) second.TryRecv();  // A channel that has been polled is read with no lock.
    first.Send(1);
    WaitGroup group;
    group.Go([&] { EXPECT_NE(Select(Recv(second), Recv(first), Default()), 2); });
    second.Send(1);
    first.TryRecv();
    first.TryRecv();
    group.Wait();
  }
}

TEST_P(SelectTest, HandlersRunOutsideEveryLockAndMayParkOrThrow) {
  const Chan<int> ch(1);
  goro::Run([&] {
    Select(Send(ch, 1, [&] {
      Sleep(10us);
      EXPECT_EQ(ch.Recv(), 1);
    }));
    EXPECT_THROW(Select(Send(ch, 2, [] { throw std::range_error(""); })), std::range_error);
  });
  EXPECT_EQ(ch.TryRecv(), 2);
}

TEST_P(SelectTest, TheShortestTimeoutWinsAndNeverEarly) {
  const TimePoint start = Now();
  EXPECT_EQ(Select(Timeout(std::chrono::hours::max()), Timeout(1ms), Timeout(1h)), 1);
  EXPECT_GE(Now() - start, 1ms);
  EXPECT_EQ(Select(Default(), Timeout(-1s)), 1);
  EXPECT_EQ(Select(Default(), Timeout(1h)), 0);
}

TEST_P(SelectTest, OfATimeoutAValueAndACloseExactlyOneWins) {
  for (int round = 0; round < 400; ++round) {
    const Chan<int> values;
    const Chan<> stop;
    const auto delay = [round](int step) { return 1us * (round / step % 7 * 5); };
    int sent = -1;
    WaitGroup group;
    group.Go([&] {
      Sleep(delay(1));
      sent = Select(Send(values, round), Timeout(20us));
    });
    group.Go([&] {
      Sleep(delay(7));
      stop.Close();
    });
    std::optional<int> got;
    const int chosen =
        goro::Run([&] { return Select(Recv(values, &got), Recv(stop), Timeout(delay(49))); });
    group.Wait();
    EXPECT_EQ(chosen == 0, sent == 0);
    EXPECT_EQ(got, sent == 0 ? std::optional(round) : std::nullopt);
  }
}

// Half of them name the channels in the opposite order, which would show a fault in lock order.
TEST_P(SelectTest, CrossingSelectsDeliverEveryValueOnce) {
  constexpr int kEach = 2000;
  const std::array<Chan<int>, 3> ch{Chan<int>(), Chan<int>(2), Chan<int>()};
  std::atomic<int64_t> sum = 0;
  InParallel(8, [&](int id) {
    const Chan<int>& a = ch[id & 2];
    const Chan<int>& c = ch[2 - (id & 2)];
    for (int i = 1; i <= kEach; ++i) {
      std::optional<int> got;
      if (id % 2 == 0) {
        Select(Send(a, i), Send(ch[1], i), Send(c, i));
      } else {
        Select(Recv(a, &got), Recv(ch[1], &got), Recv(c, &got));
      }
      sum += got.value_or(0);
    }
  });
  EXPECT_EQ(sum, 4 * kEach * (kEach + 1) / 2);
}

TEST_P(SelectorTest, GathersFromManyChannelsUntilAllAreClosed) {
  constexpr int kChannels = 200;
  Selector selector;
  std::optional<int> got;
  for (int i = 0; i < kChannels; ++i) {
    const Chan<int> ch(i % 2);
    EXPECT_EQ(selector.Add(Recv(ch, &got)), i);
    Go([ch, i] {
      for (int n = 0; n < 3; ++n) ch.Send(i);
      ch.Close();
    });
  }
  int values = 0;
  for (int open = kChannels; open > 0;) {
    const int position = selector.Select();
    if (got) {
      EXPECT_EQ(got, position);
      ++values;
    } else {
      selector.Disable(position);
      --open;
    }
  }
  EXPECT_EQ(values, 3 * kChannels);
}

TEST_P(SelectorTest, ChoosesUniformlyAmongAFewReadyCasesOfMany) {
  Selector selector;
  for (int i = 0; i < 20; ++i) selector.Add(Recv(i < 2 || i == 13 ? Closed() : Chan<int>()));
  ExpectUniform({0, 1, 13}, [&] { return selector.Select(); });
}

TEST_P(SelectorTest, OwnsItsValuesAndSendsEachOnce) {
  const Chan<std::string> ch(4);
  const std::string text(100, 'x');
  Selector selector;
  selector.Add(Send(ch, std::string(text)));
  selector.Add(Send(ch, text));
  selector.Add(Default());
  EXPECT_EQ(selector.Select() + selector.Select(), 1);
  EXPECT_EQ(selector.Select(), 2);
  EXPECT_EQ(ch.Len(), 2);
  EXPECT_EQ(ch.Recv(), text);
  EXPECT_EQ(ch.Recv(), text);
}

TEST_P(SelectorTest, KeepsAValueThatWasNotChosenAndStartsItsTimeoutAnew) {
  const Chan<std::unique_ptr<int>> ch;
  Selector selector;
  selector.Add(Send(ch, std::make_unique<int>(7)));
  selector.Add(Timeout(200us));
  for (int i = 0; i < 3; ++i) {
    const TimePoint start = Now();
    EXPECT_EQ(selector.Select(), 1);
    EXPECT_GE(Now() - start, 200us);
  }
  selector.Disable(1);
  Go([ch] { EXPECT_EQ(*ch.Recv().value(), 7); });
  EXPECT_EQ(selector.Select(), 0);
}

TEST_P(SelectorTest, AHandlerMayReplaceTheCases) {
  Selector selector;
  std::string trail;
  selector.Add(Recv(Closed(), [&, mark = std::string(40, 'a')] {
    selector.Clear();
    EXPECT_EQ(selector.Add(Default([&] { trail += 'b'; })), 0);
    trail += mark.back();
  }));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(selector.Select(), 0);
  EXPECT_EQ(trail, "abb");
}

TEST_P(SelectorTest, MisusePanics) {
  Selector selector;
  selector.Add(Default());
  EXPECT_THAT([&] { selector.Add(Default()); }, PanicsWith("at most one Default"));
  EXPECT_THAT([&] { selector.Disable(1); }, PanicsWith("no case"));
  EXPECT_THAT([&] { selector.Disable(-1); }, PanicsWith("no case"));
  selector.Add(Send(Closed(), 1));
  EXPECT_THAT([&] { selector.Select(); }, PanicsWith("send on closed channel"));
  selector.Add(Recv(Closed(), [&] { selector.Select(); }));
  EXPECT_THAT([&] { selector.Select(); }, PanicsWith("from one of its handlers"));
  selector.Disable(2);
  EXPECT_EQ(selector.Select(), 0);
}

}  // namespace
}  // namespace goro::test
