#include "support/runtime_test.hpp"

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <random>

#include "goro/detail/census.hpp"
#include "goro/go.hpp"
#include "goro/runtime.hpp"
#include "goro/time.hpp"

namespace goro::test {

using namespace std::chrono_literals;

void RuntimeTest::SetUp() {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  GOMAXPROCS(GetParam());
  goroutines_before_ = NumGoroutine();
}

// A goroutine that is still ending is no leak. One that stays parked with nothing else going on is.
void RuntimeTest::TearDown() {
  for (int still = 0; NumGoroutine() > goroutines_before_ && still < 20'000;) {
    Sleep(100us);
    still = detail::CountOthersRunnable() == 0 ? still + 1 : 0;
  }
  EXPECT_LE(NumGoroutine(), goroutines_before_) << "a goroutine has leaked";
}

void WaitUntil(const std::function<bool()>& condition) {
  for (int tries = 0; !condition(); ++tries) {
    if (tries < 20) {
      Gosched();
    } else {
      Sleep(50us);
    }
  }
}

void WaitUntilOthersParked() {
  WaitUntil([] { return detail::CountOthersRunnable() == 0; });
}

uint64_t Seed() {
  const char* given = std::getenv("GORO_TEST_SEED");  // NOLINT(concurrency-mt-unsafe)
  const uint64_t seed = given != nullptr ? std::stoull(given) : std::random_device()();
  std::cout << "GORO_TEST_SEED=" << seed << '\n' << std::flush;
  return seed;
}

}  // namespace goro::test
