// Where a goroutine's registers wait while it is not running. Model: ParkModel.
#pragma once

#include <cstddef>

#include "goro/detail/atomic.hpp"

namespace goro::detail {

// A goroutine may be woken, and taken from a queue by another thread, before it has finished
// parking. So this is null from when it resumes until the switch away from it is complete.
class SavedContext {
 public:
  // Null if it is not saved yet. Only the thread that dequeued the goroutine may ask.
  void* Take() {
    void* context = context_.load(kAcquire);  // Pairs with the release store in FinishSwitch.
    if (context != nullptr) context_.store(nullptr, kRelaxed);
    return context;
  }

  // Never call this on a goroutine's stack: two threads could each wait for the other's.
  void* Await() {
    for (uint32_t attempt = 0;; ++attempt) {
      if (void* context = Take()) return context;
      Relax(attempt);
    }
  }

  // Starts fetching that many cache lines of its stack, from the registers up.
  [[gnu::always_inline]] void Prefetch(size_t lines) const {
    const auto* context = static_cast<const char*>(context_.load(kRelaxed));
    if (context == nullptr) return;
    for (size_t line = 0; line < lines; ++line) __builtin_prefetch(context + 64 * line, 1);
  }

  // Where FinishSwitch stores it.
  Atomic<void*>& slot() { return context_; }

 private:
  Atomic<void*> context_{nullptr};
};

}  // namespace goro::detail
