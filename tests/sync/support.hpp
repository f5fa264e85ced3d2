// What the tests of the sync module share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "goro/goro.hpp"
#include "support/runtime_test.hpp"

namespace goro::test {

// For a loop that starts goroutines, which are very slow to start under ThreadSanitizer.
constexpr int Rounds(int rounds) { return detail::kThreadSanitizer ? rounds / 15 : rounds; }

// Calls body(0) to body(count - 1) at once, and waits. The last two calls are on plain threads.
template <class F>
void InParallel(int count, const F& body) {
  WaitGroup goroutines;
  for (int i = 0; i < count - 2; ++i) goroutines.Go([&body, i] { body(i); });
  const std::jthread first([&] { body(count - 2); });
  const std::jthread second([&] { body(count - 1); });
  goroutines.Wait();
}

// Starts `f` in `group`, and returns once it has parked or ended.
template <class F>
void GoAndSettle(WaitGroup& group, F f) {
  group.Go(std::move(f));
  WaitUntilOthersParked();
}

// Sets `destroyed` when its last owner goes, but only after letting others run.
inline std::shared_ptr<void> SlowToDestroy(bool& destroyed) {
  return {nullptr, [&destroyed](void*) {
            Gosched();
            destroyed = true;
          }};
}

inline auto PanicsWith(const char* message) {
  return testing::ThrowsMessage<Panic>(testing::HasSubstr(message));
}

inline bool IsDone(const Context& ctx) { return Select(Recv(ctx.Done()), Default()) == 0; }

// A callable whose copying fails.
struct ThrowsOnCopy {
  ThrowsOnCopy() = default;
  ThrowsOnCopy(const ThrowsOnCopy& /*other*/) { throw std::runtime_error("copy"); }
  void operator()() const {}
};

}  // namespace goro::test
