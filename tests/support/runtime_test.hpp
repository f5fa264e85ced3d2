// The fixture that every concurrency test shares.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>

namespace goro::test {

// Runs a test at 1, 2 and 8 Ps, and fails it if a goroutine outlives it. The test's body is on a
// plain thread; wrap it in goro::Run to be on a goroutine. Death tests re-execute the program.
class RuntimeTest : public testing::TestWithParam<int> {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  int64_t goroutines_before_ = 0;
};

// Returns once `condition` holds. It has no timeout, which could hide a lost wake-up.
void WaitUntil(const std::function<bool()>& condition);

// Returns once every goroutine but the caller is parked.
void WaitUntilOthersParked();

// A seed for a random test: GORO_TEST_SEED if that is set, otherwise a new one. It is printed.
uint64_t Seed();

}  // namespace goro::test

// Declares the suite `name`, whose TEST_Ps run on RuntimeTest.
#define GORO_SUITE(name)                          \
  class name : public goro::test::RuntimeTest {}; \
  INSTANTIATE_TEST_SUITE_P(Procs, name, testing::Values(1, 2, 8), testing::PrintToStringParamName())
