// Sending, receiving and closing, and the handles that do them.
#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>
#include <string>
#include <unordered_set>

#include "absl/hash/hash.h"
#include "sync/support.hpp"

namespace goro::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

GORO_SUITE(ChanTest);

constexpr std::array kCapacities{0, 1, 2, 7, 64};

void Fill(const Chan<int>& ch) {
  for (size_t i = 0; i < ch.Cap(); ++i) ch.Send(static_cast<int>(i));
}

std::vector<int> Drain(const RecvChan<int>& ch) {
  std::vector<int> values;
  for (const int value : ch) values.push_back(value);
  return values;
}

std::vector<int> Iota(int count) {
  std::vector<int> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST_P(ChanTest, ReceiveWaitsForAValue) {
  for (const int capacity : kCapacities) {
    const Chan<int> ch(capacity);
    std::atomic<int> got = 0;
    WaitGroup group;
    GoAndSettle(group, [&] { got = ch.Recv().value_or(-1); });
    EXPECT_EQ(got, 0);
    EXPECT_EQ(ch.TryRecv(), std::nullopt);
    ch.Send(5);
    group.Wait();
    EXPECT_EQ(got, 5);
    EXPECT_EQ(ch.Len(), 0);
  }
}

TEST_P(ChanTest, SendWaitsForRoom) {
  for (const int capacity : kCapacities) {
    const Chan<int> ch(capacity);
    Fill(ch);
    std::atomic<bool> sent = false;
    WaitGroup group;
    GoAndSettle(group, [&] {
      ch.Send(capacity);
      sent = true;
    });
    EXPECT_FALSE(sent);
    EXPECT_FALSE(ch.TrySend(-1));
    EXPECT_EQ(ch.Recv(), 0);
    EXPECT_EQ(ch.Len(), capacity) << "the parked sender's value takes the freed slot at once";
    group.Wait();
  }
}

TEST_P(ChanTest, ValuesArriveInOrder) {
  for (const int capacity : kCapacities) {
    const Chan<int> ch(capacity);
    Go([ch] {
      for (const int i : Iota(1000)) ch.Send(i);
      ch.Close();
    });
    EXPECT_EQ(goro::Run([&] { return Drain(ch); }), Iota(1000));
  }
}

TEST_P(ChanTest, ReceiversAreServedInOrderOfArrival) {
  for (const int capacity : {0, 3}) {
    const Chan<int> ch(capacity);
    WaitGroup group;
    for (const int i : Iota(10)) GoAndSettle(group, [&, i] { EXPECT_EQ(ch.Recv(), i); });
    for (const int i : Iota(10)) ch.Send(i);
    group.Wait();
  }
}

TEST_P(ChanTest, SendersAreServedInOrderOfArrival) {
  for (const int capacity : {0, 3}) {
    const Chan<int> ch(capacity);
    WaitGroup group;
    for (const int i : Iota(10)) GoAndSettle(group, [&, i] { ch.Send(i); });
    for (const int i : Iota(10)) EXPECT_EQ(ch.Recv(), i);
    group.Wait();
  }
}

TEST_P(ChanTest, ManySendersAndReceiversLoseNothingAndKeepEachSendersOrder) {
  constexpr int kSenders = 4;
  constexpr int kEach = 500;
  for (const int capacity : kCapacities) {
    const Chan<int> ch(capacity);
    std::vector<std::atomic<int>> seen(kSenders * kEach);
    InParallel(2 * kSenders, [&](int id) {
      std::array<int, kSenders> last{};
      for (int i = 0; i < kEach; ++i) {
        if (id % 2 == 0) {
          ch.Send(id / 2 * kEach + i);
        } else {
          const int value = ch.Recv().value_or(0);
          ++seen[value];
          EXPECT_LE(std::exchange(last[value / kEach], value), value);
        }
      }
    });
    EXPECT_TRUE(std::ranges::all_of(seen, [](const auto& count) { return count == 1; }));
  }
}

TEST_P(ChanTest, LenAndCapFollowTheBuffer) {
  const Chan<int> ch(3);
  EXPECT_EQ(Chan<int>().Cap(), 0);
  EXPECT_EQ(ch.Cap(), 3);
  ch.Send(1);
  ch.Send(2);
  ch.Close();
  EXPECT_EQ(ch.Len(), 2);
  ch.Recv();
  EXPECT_EQ(ch.Len(), 1);
}

TEST_P(ChanTest, AClosedChannelIsDrainedAndThenGivesNothing) {
  for (const int capacity : kCapacities) {
    const Chan<int> ch(capacity);
    Fill(ch);
    ch.Close();
    EXPECT_EQ(Drain(ch), Iota(capacity));
    EXPECT_THAT(Drain(ch), IsEmpty());
    EXPECT_EQ(ch.Recv(), std::nullopt);
    EXPECT_EQ(ch.TryRecv(), std::nullopt);
  }
}

TEST_P(ChanTest, CloseWakesEveryReceiver) {
  const Chan<int> ch;
  WaitGroup group;
  for (int i = 0; i < 300; ++i) group.Go([&] { EXPECT_EQ(ch.Recv(), std::nullopt); });
  WaitUntilOthersParked();
  goro::Run([&] { ch.Close(); });
  group.Wait();
}

TEST_P(ChanTest, CloseMakesParkedSendersPanicAndKeepsTheBuffer) {
  const Chan<int> ch(2);
  Fill(ch);
  WaitGroup group;
  for (int i = 0; i < 3; ++i) {
    GoAndSettle(group, [&] { EXPECT_THAT([&] { ch.Send(9); }, PanicsWith("send on closed")); });
  }
  ch.Close();
  group.Wait();
  EXPECT_THAT(Drain(ch), ElementsAre(0, 1));
}

TEST_P(ChanTest, MisusePanicsWithGosMessages) {
  const Chan<int> ch(1);
  ch.Close();
  EXPECT_THAT([&] { ch.Send(1); }, PanicsWith("send on closed channel"));
  EXPECT_THAT([&] { ch.TrySend(1); }, PanicsWith("send on closed channel"));
  EXPECT_THAT([&] { ch.Close(); }, PanicsWith("close of closed channel"));
  EXPECT_THAT([] { Chan<int>(nullptr).Close(); }, PanicsWith("close of nil channel"));
  EXPECT_THAT([] { return Chan<int>(-1); }, PanicsWith("makechan: size out of range"));
  EXPECT_THAT([] { return Chan<int>(int64_t{1} << 60); }, PanicsWith("size out of range"));
  EXPECT_EQ(ch.Recv(), std::nullopt) << "a panic leaves the channel unlocked";
}

TEST_P(ChanTest, ExactlyOneOfRacingClosesSucceeds) {
  for (int round = 0; round < 50; ++round) {
    const Chan<> ch;
    std::atomic<int> panics = 0;
    InParallel(4, [&](int /*id*/) {
      try {
        ch.Close();
      } catch (const Panic&) {
        ++panics;
      }
    });
    EXPECT_EQ(panics, 3);
  }
}

TEST_P(ChanTest, TrySendAndTryRecvWakeTheirCounterparts) {
  for (const int capacity : {0, 1}) {
    const Chan<int> ch(capacity);
    WaitGroup group;
    GoAndSettle(group, [&] { EXPECT_EQ(ch.Recv(), 7); });
    EXPECT_TRUE(ch.TrySend(7));
    group.Wait();
    Fill(ch);
    GoAndSettle(group, [&] { ch.Send(0); });
    EXPECT_EQ(ch.TryRecv(), 0);
    group.Wait();
  }
}

TEST_P(ChanTest, TryRecvFindsAValueThatWasSentBeforeARacingClose) {
  for (int round = 0; round < 300; ++round) {
    const Chan<int> ch(1);
    ch.Send(1);
    Go([ch] { ch.Close(); });
    EXPECT_EQ(ch.TryRecv(), 1);
  }
}

TEST_P(ChanTest, ANilChannelIsEmptyAndNeverReady) {
  const Chan<int> nil = nullptr;
  EXPECT_FALSE(nil);
  EXPECT_EQ(nil.Len(), 0);
  EXPECT_EQ(nil.Cap(), 0);
  EXPECT_FALSE(nil.TrySend(1));
  EXPECT_EQ(nil.TryRecv(), std::nullopt);
  EXPECT_FALSE(SendChan<int>());
  EXPECT_FALSE(RecvChan<int>());
}

[[noreturn]] void ExitWithTheNumberParkedForGood() {
  Go([] { Chan<int>(nullptr).Send(1); });
  Go([] { Chan<int>(nullptr).Recv(); });
  Go([] { Select(); });
  Go([] { Select(Recv(RecvChan<>()), Send(SendChan<>())); });
  Go([] { Selector().Select(); });
  WaitUntilOthersParked();
  std::_Exit(static_cast<int>(NumGoroutine()));
}

TEST_P(ChanTest, NilChannelsAndEmptySelectsParkForGood) {
  EXPECT_EXIT(ExitWithTheNumberParkedForGood(), testing::ExitedWithCode(5), "");
}

TEST_P(ChanTest, CopiesAndDirectionsShareOneChannel) {
  Chan<int> ch(1);
  const SendChan<int> in = ch;
  const RecvChan<int> out = ch;
  const Chan<int> moved = std::move(ch);
  EXPECT_TRUE(ch == moved);  // NOLINT(bugprone-use-after-move)
  EXPECT_TRUE(in == moved && out == moved && moved != Chan<int>(1) && moved != nullptr);
  EXPECT_EQ((std::unordered_set<Chan<int>>{ch, moved, Chan<int>(), nullptr}.size()), 3);
  EXPECT_EQ(absl::HashOf(ch), absl::HashOf(moved));
  in.Send(4);
  in.Close();
  EXPECT_THAT(Drain(out), ElementsAre(4));
}

TEST_P(ChanTest, ABufferIsASemaphore) {
  const Chan<> turn(1);
  int unguarded = 0;
  InParallel(6, [&](int /*id*/) {
    for (int i = 0; i < 500; ++i) {
      turn.Send();
      const int before = unguarded;
      if (i % 16 == 0) Gosched();
      unguarded = before + 1;
      turn.Recv();
    }
  });
  EXPECT_EQ(unguarded, 3000);
}

TEST_P(ChanTest, AValuePassesDownALongChain) {
  const Chan<int> first;
  Chan<int> last = first;
  for (int i = 0; i < 1000; ++i) {
    const Chan<int> next;
    Go([from = last, next] { next.Send(from.Recv().value_or(0) + 1); });
    last = next;
  }
  first.Send(0);
  EXPECT_EQ(last.Recv(), 1000);
}

TEST_P(ChanTest, ASieveOfGoroutinesFindsThePrimes) {
  Chan<int> numbers;
  Go([numbers] {
    for (int n = 2; n < 500; ++n) numbers.Send(n);
    numbers.Close();
  });
  std::vector<int> primes;
  while (const std::optional<int> prime = numbers.Recv()) {
    primes.push_back(*prime);
    const Chan<int> rest;
    Go([numbers, rest, prime = *prime] {
      for (const int n : numbers) {
        if (n % prime != 0) rest.Send(n);
      }
      rest.Close();
    });
    numbers = rest;
  }
  EXPECT_EQ(primes.size(), 95);
  EXPECT_EQ(primes.back(), 499);
}

TEST_P(ChanTest, PlainThreadsTalkToEachOther) {
  const Chan<int> ch;
  const std::jthread sender([&] {
    for (const int i : Iota(200)) ch.Send(i);
    ch.Close();
  });
  EXPECT_EQ(Drain(ch), Iota(200));
}

// Long use by one thread biases the lock to it, and the newcomer has to revoke that.
TEST_P(ChanTest, AChannelThatOneThreadHasLongUsedCanBeShared) {
  const Chan<int> ch(8);
  std::atomic<int64_t> sum = 0;
  const auto use = [&](int times) {
    int64_t own = 0;
    for (int i = 0; i < times; ++i) {
      ch.Send(1);
      own += ch.Recv().value_or(0);
    }
    sum += own;
  };
  goro::Run([&] {
    use(40'000);
    const std::jthread newcomer(use, 5000);
    use(40'000);
  });
  EXPECT_EQ(sum, 85'000);
  EXPECT_EQ(ch.Len(), 0);
}

TEST_P(ChanTest, AChannelMayBeDestroyedAsSoonAsAWaitOnItReturns) {
  using Step = std::function<void(const Chan<>&)>;
  const Step close = [](const Chan<>& ch) { ch.Close(); };
  const Step send = [](const Chan<>& ch) { ch.Send(); };
  const Step receive = [](const Chan<>& ch) { ch.Recv(); };
  const Step select = [](const Chan<>& ch) { Select(Recv(ch), Recv(Chan<>())); };
  const Step twice = [](const Chan<>& ch) { Select(Send(ch), Send(ch), Recv(ch)); };
  const auto pairs = {std::pair(close, receive), {send, receive}, {receive, send},
                      {close, select},           {send, select},  {select, send},
                      {twice, receive},          {twice, send}};
  InParallel(4, [&](int /*id*/) {
    for (int round = 0; round < 100; ++round) {
      for (const auto& [theirs, ours] : pairs) {
        const auto ch = std::make_unique<Chan<>>();
        Go(theirs, std::cref(*ch));
        ours(*ch);
        EXPECT_EQ(ch->Len(), 0);
      }
    }
  });
}

TEST_P(ChanTest, ALoopKeepsItsChannelWhenTheHandleIsAssigned) {
  Chan<std::string> ch(3);
  for (const char* word : {"a", "b", "c"}) ch.Send(word);
  ch.Close();
  std::string trail;
  for (const std::string& word : ch) {
    ch = nullptr;
    trail += word;
  }
  EXPECT_EQ(trail, "abc");
}

// Misuse that the compiler refuses.
template <class C>
concept CanSend = requires(C ch) { ch.Send(1); } || requires(C ch) { ch.TrySend(1); } ||
                  requires(C ch) { Send(ch, 1); };
template <class C>
concept CanReceive =
    requires(C ch) { ch.Recv(); } || requires(C ch) { ch.begin(); } || requires(C ch) { Recv(ch); };
template <class C>
concept CanClose = requires(C ch) { ch.Close(); };
template <class C>
concept CanSignal = requires(C ch) { ch.Send(); } || requires(C ch) { Send(ch); };
template <class Sink>
concept CanReceiveIntInto = requires(Chan<int> ch, Sink sink) { Recv(ch, sink); };
template <class Case>
concept CanSelect = requires(Case c) { Select(c); };

static_assert(CanSend<SendChan<int>> && !CanSend<RecvChan<int>> && !CanSend<Chan<std::string>>);
static_assert(CanReceive<RecvChan<int>> && !CanReceive<SendChan<int>>);
static_assert(CanClose<SendChan<int>> && !CanClose<RecvChan<int>>);
static_assert(CanSignal<Chan<>> && !CanSignal<Chan<int>>);
static_assert(CanReceiveIntInto<std::optional<int>*> && !CanReceiveIntInto<int*> &&
              !CanReceiveIntInto<std::optional<char>*> && !CanReceiveIntInto<void (*)(char*)>);
static_assert(CanSelect<decltype(Default())> && !CanSelect<Chan<int>>);
static_assert(!std::is_convertible_v<RecvChan<int>, Chan<int>> &&
              !std::is_convertible_v<SendChan<int>, Chan<int>> &&
              !std::is_convertible_v<RecvChan<int>, SendChan<int>> &&
              !std::is_convertible_v<SendChan<int>, RecvChan<int>> &&
              !std::is_convertible_v<Chan<int>, Chan<char>> &&
              !std::is_convertible_v<int, Chan<int>>);

}  // namespace
}  // namespace goro::test
