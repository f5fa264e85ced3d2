// The scheduler's promises that take many goroutines, or some seconds, to show.
#include <filesystem>

#include "runtime/support.hpp"

namespace goro::test {
namespace {

GORO_SUITE(ScaleTest);

TEST_P(ScaleTest, AMillionSpawnsWithNoYieldBetweenThemFinish) {
  constexpr int64_t kCount = kSanitized ? 50'000 : 1'000'000;
  std::atomic<int64_t> sum = 0;
  WaitGroup group;
  goro::Run([&] {
    for (int64_t i = 0; i < kCount; ++i) group.Go([&sum, i] { sum += i; });
  });
  group.Wait();
  EXPECT_EQ(sum, kCount * (kCount - 1) / 2);
}

TEST(ThreadsTest, SurplusThreadsRetireAndOthersStartAgain) {
  InNewProcess([] {
    GOMAXPROCS(2);
    const auto block = [](int count) {
      Barrier barrier;
      WaitGroup group;
      for (int i = 0; i < count; ++i) group.Go([&] { barrier.Block(); });
      barrier.AwaitArrivals(count);
      barrier.Release(count);
      group.Wait();
    };
    const auto tasks = [] {
      return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
    };
    block(200);
    EXPECT_GE(tasks(), 200);
    while (ReadStats().threads > 4 || tasks() > 10) Sleep(10ms);
    block(50);
  });
}

}  // namespace
}  // namespace goro::test
