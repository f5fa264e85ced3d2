// A bubble's time, and the alarms that are set by it.
#pragma once

#include <cstdint>

#include "timer_heap.hpp"

namespace goro::detail {

class Bubble;

// Reused but never freed, since an alarm may outlive its bubble. The generation tells it so.
class VirtualClock : public TimerHeap {
 public:
  // Thirty years, as far as 2000 is from 1970: the same in every run, and unlike any real reading.
  static constexpr Nanos kEpoch = 946'684'800 * kSecond;

  explicit VirtualClock(Bubble& bubble) : bubble_(bubble) {}

  [[nodiscard]] Nanos now() const { return now_.load(kRelaxed); }
  [[nodiscard]] bool due() const { return earliest() <= now(); }
  [[nodiscard]] uint16_t generation() const { return generation_.load(kRelaxed); }

  // Fires what is due. The goroutines that this starts are the bubble's.
  void FireDue(Thread& thread);

  // Moves on to the first alarm that wakes somebody. Returns false if none ever will. Only the
  // holder of the bubble's baton calls it.
  bool Advance(Thread& thread);

  // Drops the pending alarms, and begins a new generation. Call it outside the runtime.
  void Reset();

 private:
  Bubble& bubble_;
  // The baton orders both, for the bubble's goroutines.
  Atomic<Nanos> now_{kEpoch};
  Atomic<uint16_t> generation_{1};  // Never 0.
};

// Sets Thread::bubble for a scope that does not park, and so which one new goroutines join.
class SpawnInto {
 public:
  SpawnInto(Thread& thread, Bubble* bubble) : thread_(thread), before_(thread.bubble) {
    thread.bubble = bubble;
  }
  SpawnInto(const SpawnInto&) = delete;
  SpawnInto& operator=(const SpawnInto&) = delete;
  ~SpawnInto() { thread_.bubble = before_; }

 private:
  Thread& thread_;
  Bubble* before_;
};

}  // namespace goro::detail
