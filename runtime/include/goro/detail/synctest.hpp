// Bubbles as the other modules see them. See goro/synctest.hpp for what they promise.
#pragma once

#include <cstdint>
#include <optional>
#include <source_location>
#include <string>

#include "goro/detail/thread.hpp"
#include "goro/time.hpp"

namespace goro::detail {

// How many are running. A member sees it above zero, since it was started after the increment.
extern Atomic<uint32_t> running_bubbles;

// Whether the caller is in one. Call it inside the runtime or outside.
[[gnu::always_inline]] inline bool InBubble() {
  if (running_bubbles.load(kRelaxed) == 0) [[likely]]
    return false;
  const Thread* thread = CurrentThread();
  return thread != nullptr && thread->bubble != nullptr;
}

// Before parking on a channel or a WaitGroup: says that it belongs to a bubble, so that nothing
// outside will end the wait.
void MarkDurable(Thread& thread);

// The time on the real clock that is as far off as `time` is on the caller's.
TimePoint ToRealTime(TimePoint time);

// Runs `function(argument)` in a new bubble. Returns what went wrong, if anything did.
std::optional<std::string> RunBubble(uint64_t seed, void (*function)(void*), void* argument,
                                     std::source_location where);

void WaitInBubble();

}  // namespace goro::detail
