// Testing concurrent code on virtual time, with schedules that replay from a seed.
//
// Run starts a bubble: its function and every goroutine that comes from it. They run one at a time,
// in an order that follows from the seed, as do the choices of select. Their clock starts at a
// fixed point, and moves only when all are durably blocked: in Sleep, Cond::Wait or a net::Pipe, on
// channels that were made in the bubble, or on a WaitGroup that was added to in it. A real socket
// or a Blocking call works, and holds the clock still. So does a wait for a lock, or for a channel
// from outside, for as long as something outside the bubble might end it.
//
// In a bubble any call of goro may switch goroutines and threads, not only one that parks.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <source_location>
#include <stdexcept>
#include <string_view>

namespace goro::synctest {

struct Options {
  // With 0, goroutines switch only where they park or yield, or after a very long turn.
  uint64_t seed = 0;
};

// A deadlock, a leaked goroutine or an uncaught exception. what() has the seed and the stacks.
class Failure : public std::runtime_error {
 public:
  Failure(uint64_t seed, std::string_view report);

  // Run({.seed = seed()}, f) fails in the same way.
  [[nodiscard]] uint64_t seed() const { return seed_; }

 private:
  uint64_t seed_;
};

}  // namespace goro::synctest

namespace goro::detail {

// Throws synctest::Failure.
void RunInBubble(uint64_t seed, std::function<void()> function, std::source_location where);

}  // namespace goro::detail

namespace goro::synctest {

// Runs f() as the first goroutine of a new bubble, and returns when all of them have ended. Time
// stops when `f` returns, so a goroutine that is then asleep has leaked. Pending timers are
// dropped.
//
// Throws Failure, and then the bubble's goroutines never run again, not even their destructors.
// Throws Panic if the caller is in a bubble. Any number of bubbles may run at once.
template <std::invocable F>
void Run(Options options, F&& f, std::source_location where = std::source_location::current()) {
  detail::RunInBubble(options.seed, [&f] { (void)std::invoke(std::forward<F>(f)); }, where);
}
template <std::invocable F>
void Run(F&& f, std::source_location where = std::source_location::current()) {
  synctest::Run(Options{}, std::forward<F>(f), where);
}

// Runs `f` with each seed from 1 to `seeds`, and throws the first Failure.
template <class F>
  requires std::invocable<F&>
void Explore(int64_t seeds, F&& f, std::source_location where = std::source_location::current()) {
  for (int64_t seed = 1; seed <= seeds; ++seed) {
    synctest::Run({.seed = static_cast<uint64_t>(seed)}, f, where);
  }
}

// Parks until every other goroutine of the bubble is durably blocked or has ended. Their writes are
// then visible. Throws Panic outside a bubble, or if another goroutine is in Wait.
void Wait();

}  // namespace goro::synctest
