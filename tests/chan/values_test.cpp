// What a channel does with the C++ objects that it carries.
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "sync/support.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;

GORO_SUITE(ValuesTest);

// Move-only, with no default constructor. It counts its objects, and a moved-from one holds -1.
template <bool kNothrow, size_t kAlignment = alignof(int)>
struct alignas(kAlignment) Tracked {
  explicit Tracked(int given) : value(given) { Count(); }
  Tracked(Tracked&& other) noexcept(kNothrow) : value(std::exchange(other.value, -1)) { Count(); }
  Tracked& operator=(Tracked&& other) noexcept(kNothrow) {
    value = std::exchange(other.value, -1);
    return *this;
  }
  ~Tracked() { --objects; }

  void Count() {
    ++objects;
    const volatile auto address = reinterpret_cast<uintptr_t>(this);
    if (address % kAlignment != 0) ++misaligned;
  }

  static inline std::atomic<int> objects = 0;
  static inline std::atomic<int> misaligned = 0;
  int value;
};

// Through the buffer, to a parked receiver and from a parked sender; plainly and by select.
template <class T>
void PassEveryWay() {
  for (const int capacity : {0, 2}) {
    const Chan<T> ch(capacity);
    WaitGroup group;
    GoAndSettle(group, [&] { EXPECT_EQ(ch.Recv().value().value, 0); });
    ch.Send(T(0));
    GoAndSettle(group, [&] {
      for (int i = 1; i < 9; i += 2) {
        ch.Send(T(i));
        Select(Send(ch, T(i + 1)), Timeout(1h));
      }
    });
    for (int i = 1; i < 9; ++i) {
      std::optional<T> got;
      Select(Recv(ch, &got));
      EXPECT_EQ(got.value().value, i);
    }
    group.Wait();
    ch.TrySend(T(9));  // Left for the channel to destroy.
  }
}

// NOLINTBEGIN(bugprone-use-after-move)
template <class T>
void MoveOnlyIfSent() {
  const Chan<T> ch;
  T item(1);
  EXPECT_FALSE(ch.TrySend(std::move(item)));
  EXPECT_EQ(Select(Send(ch, std::move(item)), Default()), 1);
  EXPECT_EQ(Select(Send(ch, std::move(item)), Timeout(10us)), 1);
  ch.Close();
  EXPECT_THROW(ch.TrySend(std::move(item)), Panic);
  EXPECT_THROW(Select(Send(ch, std::move(item))), Panic);
  EXPECT_EQ(item.value, 1);
  const Chan<T> open(1);
  EXPECT_EQ(Select(Send(open, std::move(item))), 0);
  EXPECT_EQ(item.value, -1);
  EXPECT_EQ(open.TryRecv().value().value, 1);
}

template <class T>
void CheckCarrying() {
  PassEveryWay<T>();
  MoveOnlyIfSent<T>();
  EXPECT_EQ(T::objects, 0);
  EXPECT_EQ(T::misaligned, 0);
}

TEST_P(ValuesTest, CarriesMoveOnlyValues) { CheckCarrying<Tracked<true>>(); }
TEST_P(ValuesTest, CarriesValuesWhoseMoveMayThrow) { CheckCarrying<Tracked<false>>(); }
TEST_P(ValuesTest, CarriesOverAlignedValues) { CheckCarrying<Tracked<true, 256>>(); }

TEST_P(ValuesTest, CarriesLargeValues) {
  struct Large {
    explicit Large(int given) : value(given) {}
    std::array<char, 5000> padding{};
    int value;
  };
  PassEveryWay<Large>();
}

TEST_P(ValuesTest, OneRvalueOfferedToTwoChannelsGoesToTheChosenOne) {
  const Chan<std::unique_ptr<int>> full;
  const Chan<std::unique_ptr<int>> open(1);
  auto item = std::make_unique<int>(3);
  EXPECT_EQ(Select(Send(full, std::move(item)), Send(open, std::move(item))), 1);
  EXPECT_EQ(*open.Recv().value(), 3);
}

TEST_P(ValuesTest, OneRvalueWhoseMoveMayThrowGoesToTheChosenOfTwoChannels) {
  const Chan<Tracked<false>> full;
  const Chan<Tracked<false>> open(1);
  Tracked<false> item(3);
  EXPECT_EQ(Select(Send(full, std::move(item)), Send(full, std::move(item)), Default()), 2);
  EXPECT_EQ(item.value, 3);
  EXPECT_EQ(Select(Send(full, std::move(item)), Send(open, std::move(item))), 1);
  item = open.Recv().value();
  EXPECT_EQ(Select(Send(open, std::move(item)), Send(full, std::move(item))), 0);
  EXPECT_EQ(open.Recv().value().value, 3);
  Selector selector;
  selector.Add(Send(open, Tracked<false>(4)));
  EXPECT_EQ(selector.Select(), 0);
  EXPECT_EQ(open.Recv().value().value, 4);
}

TEST_P(ValuesTest, AnRvalueOfAnotherTypeIsConvertedOnlyIfChosen) {
  const Chan<std::unique_ptr<std::exception>> ch;
  auto item = std::make_unique<std::range_error>("derived");
  EXPECT_EQ(Select(Send(ch, std::move(item)), Timeout(10us)), 1);
  ASSERT_NE(item, nullptr);
  WaitGroup group;
  GoAndSettle(group, [&] { Select(Send(ch, std::move(item))); });
  EXPECT_STREQ(ch.Recv().value()->what(), "derived");
  group.Wait();
  EXPECT_EQ(item, nullptr);
}
// NOLINTEND(bugprone-use-after-move)

TEST_P(ValuesTest, AnLvalueIsCopied) {
  const Chan<std::string> ch(3);
  std::string text(100, 'x');
  EXPECT_TRUE(ch.TrySend(text));
  Select(Send(ch, text));
  Select(Send(ch, "literal"));
  EXPECT_EQ(text.size(), 100);
  EXPECT_EQ(ch.Recv(), text);
  EXPECT_EQ(ch.Recv(), text);
  EXPECT_EQ(ch.Recv(), "literal");
}

TEST_P(ValuesTest, AMoveThatThrowsLeavesTheChannelUsable) {
  struct Fragile {
    explicit Fragile(bool given) : breaks(given) {}
    Fragile(Fragile&& other) noexcept(false) : breaks(other.breaks) {
      if (breaks) throw std::range_error("move");
    }
    bool breaks;
  };
  const Chan<Fragile> ch(1);
  EXPECT_THROW(ch.Send(Fragile(true)), std::range_error);
  EXPECT_EQ(ch.Len(), 0);
  ch.Send(Fragile(false));
  EXPECT_TRUE(ch.Recv());
}

TEST_P(ValuesTest, TheDestructorsOfValuesMayPark) {
  std::array<bool, 3> destroyed{};
  goro::Run([&] {
    const Chan<std::shared_ptr<void>> ch(3);
    for (bool& flag : destroyed) ch.Send(SlowToDestroy(flag));
    std::optional<std::shared_ptr<void>> target = ch.Recv();
    Select(Recv(ch, &target));
    EXPECT_THAT(destroyed, testing::ElementsAre(true, false, false));
  });
  EXPECT_THAT(destroyed, testing::Each(true));
}

// Declaring a destructor takes the move away, so what a "move" leaves behind is a live value.
TEST_P(ValuesTest, TheDestructorOfAValueThatIsOnlyCopiedMayUseItsChannel) {
  struct Copied {
    ~Copied() { (*on_destruction)(); }
    const std::function<void()>* on_destruction;
  };
  const Chan<Copied> ch(1);
  std::function<void()> hook = [] {};
  ch.Send(Copied{&hook});
  hook = [&] { EXPECT_EQ(Select(Recv(ch), Timeout(1us)), 1); };
  EXPECT_TRUE(goro::Run([&] { return ch.Recv().has_value(); }));
}

// The usual types are carried without a box, which would cost an allocation each.
template <class... T>
constexpr bool kNoneBoxed = (!detail::kBoxed<T> && ...);
static_assert(kNoneBoxed<int, std::string, std::vector<int>, std::unique_ptr<int>, Chan<int>,
                         std::shared_ptr<int>, std::function<void()>, std::optional<std::string>,
                         std::pair<int, std::string>, absl::Status, Context, Tracked<true>>);

TEST_P(ValuesTest, CarriesChannels) {
  const Chan<Chan<int>> requests(1);
  Go([requests] {
    for (const Chan<int>& reply : requests) reply.Send(42);
  });
  const Chan<int> reply;
  requests.Send(reply);
  EXPECT_EQ(reply.Recv(), 42);
  requests.Close();
}

TEST_P(ValuesTest, RangeForHandsOverMoveOnlyValues) {
  const Chan<std::unique_ptr<int>> ch(2);
  ch.Send(std::make_unique<int>(1));
  ch.Send(std::make_unique<int>(2));
  ch.Close();
  int sum = 0;
  for (auto value : ch) sum += *value;
  EXPECT_EQ(sum, 3);
}

}  // namespace
}  // namespace goro::test
