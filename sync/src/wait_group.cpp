// WaitGroup's slow paths.
#include "goro/wait_group.hpp"

#include <cstdint>

#include "goro/detail/synctest.hpp"
#include "goro/panic.hpp"

namespace goro {

void WaitGroup::Wait() {
  detail::Section section(lock_, detail::Section::Unordered{});
  if (count_ != 0) {
    detail::Waiter waiter{section.self(), nullptr, nullptr};
    waiters_.PushBack(waiter);
    if (bubbled_) detail::MarkDurable(section.thread());
    section.UnlockAndPark(detail::WaitReason::kWaitGroup);
  }
  detail::race::Acquire(&lock_);
}

void WaitGroup::Refuse(int64_t delta) {
  detail::ThrowPanic(delta < 0 ? "sync: negative WaitGroup counter"
                               : "sync: WaitGroup counter overflow");
}

}  // namespace goro
