#include "virtual_clock.hpp"

#include <algorithm>

namespace goro::detail {

void VirtualClock::FireDue(Thread& thread) {
  const SpawnInto into(thread, &bubble_);
  Fire(thread, now());
}

bool VirtualClock::Advance(Thread& thread) {
  const race::Hidden hidden;
  const SpawnInto into(thread, &bubble_);
  WakeList woken;
  {
    const Guard guard(thread.bias, lock(), Guard::Outer{});
    bool muted = false;
    while (woken.empty() && earliest() != kNever) {
      Alarm* alarm = PopEarliest();
      if (alarm == nullptr) continue;
      now_.store(std::max(now(), ToNanos(alarm->when())), kRelaxed);
      Ring(*alarm, thread, now(), woken);
      // A ticker that nobody is reading will change nothing more until a goroutine has run.
      if (woken.empty() && alarm->pending()) {
        Mute(*alarm);
        muted = true;
      }
    }
    if (muted) UnmuteAll();
  }
  const bool woke = !woken.empty();
  woken.WakeAll(thread);
  return woke;
}

void VirtualClock::Reset() {
  while (true) {
    OwnedAlarm* owned = nullptr;
    {
      const Section section(lock(), Section::Unordered{});
      if (size() == 0) {
        generation_.store(generation() % UINT16_MAX + 1, kRelaxed);
        now_.store(kEpoch, kRelaxed);
        return;
      }
      if (Alarm* alarm = PopEarliest()) owned = alarm->AsOwned();
    }
    if (owned != nullptr) owned->Drop();
  }
}

}  // namespace goro::detail
