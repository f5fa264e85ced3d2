// Once, OnceValue and SingleFlight.
#include <memory>
#include <stdexcept>
#include <string>

#include "absl/status/statusor.h"
#include "sync/support.hpp"

namespace goro::test {
namespace {

GORO_SUITE(OnceTest);
GORO_SUITE(SingleFlightTest);

TEST_P(OnceTest, RunsOnceAndOthersSeeItsWrites) {
  for (int round = 0; round < 50; ++round) {
    Once once;
    int calls = 0;
    InParallel(8, [&](int) {
      once.Do([&] { Gosched(), ++calls; });
      EXPECT_EQ(calls, 1);
    });
  }
}

TEST_P(OnceTest, CallThatThrowsCountsAndReleasesWaiters) {
  Once once;
  const Chan<> go;
  const auto failing = [&] {
    (void)go.Recv();
    throw std::range_error("boom");
  };
  WaitGroup group;
  GoAndSettle(group, [&] { EXPECT_THROW(once.Do(failing), std::range_error); });
  for (int i = 0; i < 3; ++i) GoAndSettle(group, [&] { once.Do([] { ADD_FAILURE(); }); });
  go.Close();
  group.Wait();
  once.Do([] { ADD_FAILURE(); });
}

TEST_P(OnceTest, WaiterMayDestroyIt) {
  goro::Run([] {
    for (int i = 0; i < Rounds(4000); ++i) {
      auto once = std::make_unique<Once>();
      const Chan<> started(1);
      Go([raw = once.get(), started] { raw->Do([&] { started.Send(), Gosched(); }); });
      (void)started.Recv();
      once->Do([] { ADD_FAILURE(); });
    }
  });
}

TEST_P(OnceTest, OnceValueSharesOneResultAndDropsItsFunction) {
  int calls = 0;
  bool destroyed = false;
  const auto value = OnceValue(
      [&calls, token = SlowToDestroy(destroyed)] { return std::make_unique<int>(++calls); });
  EXPECT_EQ(calls, 0);
  InParallel(6, [value](int) { EXPECT_EQ(*value(), 1); });
  EXPECT_TRUE(destroyed);
  EXPECT_EQ(&value(), &value());
}

TEST_P(OnceTest, OnceFuncRethrowsOnEveryCall) {
  int calls = 0;
  const auto failing = OnceFunc([&calls, only = std::make_unique<int>()] {
    ++calls;
    throw std::range_error("boom");
  });
  for (int i = 0; i < 3; ++i) EXPECT_THROW(failing(), std::range_error);
  EXPECT_EQ(calls, 1);
}

TEST_P(SingleFlightTest, KeepsNothingBetweenCalls) {
  SingleFlight<std::string, absl::StatusOr<int>> flights;
  const auto [value, shared] = flights.Do("key", [] { return 7; });
  EXPECT_EQ(*value, 7);
  EXPECT_FALSE(shared);
  EXPECT_EQ(flights.Do("key", [] { return absl::NotFoundError("x"); }).value.status(),
            absl::NotFoundError("x"));
}

TEST_P(SingleFlightTest, CallersOfOneKeyShareACall) {
  SingleFlight<int, int> flights;
  const Chan<int> answer;
  const auto fetch = [answer] { return *answer.Recv(); };
  WaitGroup group;
  for (int i = 0; i < 5; ++i) {
    GoAndSettle(group, [&] {
      const auto result = flights.Do(1, fetch);
      EXPECT_EQ(result.value, 42);
      EXPECT_TRUE(result.shared);
    });
  }
  const auto later = flights.DoChan(1, fetch);
  EXPECT_EQ(flights.Do(2, [] { return 2; }).value, 2);
  answer.Send(42);
  EXPECT_EQ(later.Recv()->value, 42);
  group.Wait();
}

TEST_P(SingleFlightTest, ExceptionReachesEveryCaller) {
  SingleFlight<int, int> flights;
  const Chan<> go;
  const auto failing = [go]() -> int {
    (void)go.Recv();
    throw std::range_error("boom");
  };
  WaitGroup group;
  for (int i = 0; i < 3; ++i) {
    GoAndSettle(group, [&] { EXPECT_THROW(flights.Do(1, failing), std::range_error); });
  }
  go.Close();
  group.Wait();
  EXPECT_EQ(flights.Do(1, [] { return 3; }).value, 3);
}

TEST_P(SingleFlightTest, ForgottenCallLeavesItsSuccessorAloneAndBothOutliveTheGroup) {
  auto flights = std::make_unique<SingleFlight<int, int>>();
  const Chan<int> old_answer;
  const Chan<int> new_answer;
  const auto first = flights->DoChan(1, [old_answer] { return *old_answer.Recv(); });
  flights->Forget(1);
  const auto second = flights->DoChan(1, [new_answer] { return *new_answer.Recv(); });
  old_answer.Send(1);
  EXPECT_EQ(first.Recv()->value, 1);
  const auto third = flights->DoChan(1, [] { return 3; });
  flights.reset();
  new_answer.Send(2);
  EXPECT_EQ(second.Recv()->value, 2);
  EXPECT_EQ(third.Recv()->value, 2);
}

TEST(SingleFlightDeathTest, ExceptionUnderDoChanIsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  SingleFlight<int, int> flights;
  EXPECT_DEATH((void)flights.DoChan(1, []() -> int { throw std::range_error("boom"); }).Recv(),
               "boom");
}

}  // namespace
}  // namespace goro::test
