// What the tests of the runtime share.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <string>

#include "goro/detail/sanitizers.hpp"
#include "sync/support.hpp"

namespace goro::test {

using namespace std::chrono_literals;

inline constexpr bool kSanitized = detail::kAddressSanitizer || detail::kThreadSanitizer;

// Runs `body` in a new process, whose runtime has not started, and expects that to end as `ending`
// says with `output` on stderr. If `body` returns, the status is 1 after a failed expectation and
// otherwise 0.
inline void InNewProcess(const std::function<void()>& body,
                         const testing::Matcher<const std::string&>& output = testing::_,
                         const std::function<bool(int)>& ending = testing::ExitedWithCode(0)) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&body] {
    body();
    const auto& result = *testing::UnitTest::GetInstance()->current_test_info()->result();
    for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
    std::_Exit(result.Failed() ? 1 : 0);
  };
  EXPECT_EXIT(run(), ending, output);
}

inline void ExpectFatal(const std::function<void()>& body, const std::string& pattern) {
  InNewProcess(body, testing::ContainsRegex("fatal error: " + pattern), testing::ExitedWithCode(2));
}

// For a new process, before its first use of goro.
inline void SetVariable(const char* name, const char* value) {
  setenv(name, value, /*replace=*/1);  // NOLINT(concurrency-mt-unsafe)
}

// Blocks threads in the kernel, where the runtime is not told of it.
class Barrier {
 public:
  Barrier() { EXPECT_EQ(pipe2(ends_.data(), O_CLOEXEC), 0); }
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;
  ~Barrier() {
    for (const int end : ends_) close(end);
  }

  void Block() {
    ++arrivals_;
    char byte = 0;
    EXPECT_EQ(read(ends_[0], &byte, 1), 1);
  }
  void Release(size_t count = 1) {
    EXPECT_EQ(write(ends_[1], std::string(count, 'x').data(), count), count);
  }
  void AwaitArrivals(int count) const {
    WaitUntil([&] { return arrivals_ >= count; });
  }

 private:
  std::array<int, 2> ends_{};
  std::atomic<int> arrivals_ = 0;
};

// A loop with no call in it.
inline void SpinUntil(const std::atomic<bool>& flag) {
  while (!flag) {
  }
}

// Goroutines that repeat `step`, and never park unless it does, for as long as this exists.
class Hogs {
 public:
  explicit Hogs(int count, const std::function<void()>& step = {}) {
    for (int i = 0; i < count; ++i) {
      group_.Go([this, step] {
        ++started_;
        while (step && !stop_) step();
        SpinUntil(stop_);
      });
    }
    WaitUntil([&] { return started_ == count; });
  }
  Hogs(const Hogs&) = delete;
  Hogs& operator=(const Hogs&) = delete;
  ~Hogs() {
    stop_ = true;
    group_.Wait();
  }

 private:
  std::atomic<int> started_ = 0;
  std::atomic<bool> stop_ = false;
  WaitGroup group_;
};

// Parks, and returns on another thread: this one is kept blocked until then.
inline void ChangeThreads() {
  for (const pid_t before = gettid(); gettid() == before;) {
    const auto barrier = std::make_shared<Barrier>();
    const Chan<> running;
    Go([barrier, running, before] {
      running.Close();
      if (gettid() == before) barrier->Block();
    });
    running.Recv();
    barrier->Release();
  }
}

// Returns once a new goroutine, a timer and a channel have all been served.
inline void ExpectProgress() {
  const Chan<int> answer;
  Go([answer] {
    Sleep(100us);
    answer.Send(42);
  });
  EXPECT_EQ(answer.Recv(), 42);
}

}  // namespace goro::test
