// There is no collector, so what Go programs drop by the million must free itself.
#include <gtest/gtest.h>
#include <malloc.h>

#include <chrono>
#include <cstdint>

#include "goro/goro.hpp"

namespace goro {
namespace {

using namespace std::chrono_literals;

int64_t HeapInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// A sanitizer's allocator hides the heap from mallinfo2, and has a leak check of its own.
bool HeapIsVisible() { return HeapInUse() != 0; }

// Ten million turns over four goroutines. One byte lost in a hundred turns would fail it.
template <class F>
void ExpectFlat(const F& turn) {
  const auto run = [&](int turns) {
    WaitGroup group;
    for (int i = 0; i < 4; ++i) {
      group.Go([&] {
        for (int done = 0; done < turns / 4; ++done) turn();
      });
    }
    group.Wait();
  };
  run(100'000);
  const int64_t before = HeapInUse();
  if (HeapIsVisible()) run(10'000'000);
  EXPECT_LT(HeapInUse() - before, 100'000);
  int64_t timers = 0;
  for (const ProcStats& proc : ReadStats().per_proc) timers += proc.timers;
  EXPECT_EQ(timers, 0);
}

TEST(LeakTest, AfterInASelectThatAnotherCaseWins) {
  const Chan<> ready;
  ready.Close();
  ExpectFlat([&] { ASSERT_EQ(Select(Recv(ready), Recv(After(1h))), 0); });
}

TEST(LeakTest, DroppedTicker) {
  ExpectFlat([] { const Ticker ticker(1h); });
}

TEST(LeakTest, DroppedTimer) {
  ExpectFlat([] { const Timer timer(1h); });
}

class ContextLeakTest : public testing::Test {
 protected:
  const Context parent_ = WithCancel(Background()).ctx;
};

TEST_F(ContextLeakTest, CancelledChild) {
  ExpectFlat([&] { WithCancel(parent_).cancel(); });
}

TEST_F(ContextLeakTest, DroppedChild) {
  ExpectFlat([&] { (void)WithCancel(parent_); });
}

TEST_F(ContextLeakTest, CancelledChildWithADeadline) {
  ExpectFlat([&] { WithTimeout(parent_, 1h).cancel(); });
}

TEST_F(ContextLeakTest, DroppedChainWithADeadlineAndAValue) {
  const ContextKey<int> key;
  ExpectFlat([&] {
    const Context leaf = WithCancel(WithValue(WithTimeout(parent_, 1h).ctx, key, 1)).ctx;
  });
}

TEST_F(ContextLeakTest, StoppedAfterFunc) {
  ExpectFlat([&] { ASSERT_TRUE(AfterFunc(parent_, [] {})()); });
}

}  // namespace
}  // namespace goro
