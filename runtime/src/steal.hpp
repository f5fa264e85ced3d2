// When an idle P takes goroutines from a busy one.
//
// Parting two goroutines that talk to each other every few nanoseconds makes both slower, so only
// work that has waited is taken. How long is the patience, which follows experience: it grows when
// a thief ends up fighting for locks or is soon out of work again, and shrinks when it is not. It
// is bounded, so no goroutine waits long while a P idles.
#pragma once

#include <algorithm>
#include <array>

#include "machine.hpp"

namespace goro::detail {

struct Prospects {
  Processor* victim = nullptr;  // Ready to be stolen from.
  Nanos ripe_at = kNever;       // When one will be, if nothing changes.
  bool active = false;          // Some P has queued work, or is switching.
};

// The watcher's memory of what each P was doing.
class Lookout {
 public:
  Prospects Survey(Nanos now);

 private:
  struct Sighting {
    uint64_t turns;
    int64_t queued;
    Nanos unchanged_since;
    Nanos backlog_since;
  };

  std::array<Sighting, kMaxProcs> sightings_;  // Set up to sighted_.
  size_t sighted_ = 0;
};

// The work that moving a goroutine would spread, given that `turns` took `span`. One that ends in
// its turn parts from nobody, and is worth moving for a quarter of the work.
inline Nanos TurnCost(Nanos span, uint64_t turns, uint64_t endings) {
  const uint64_t quarters = 4 * turns - 3 * std::min(endings, turns);
  return 4 * span / std::max<Nanos>(static_cast<Nanos>(quarters), 1);
}

// Moves goroutines from `victim` to the machine's P. Returns false if it had none.
bool Steal(Machine& machine, Processor& victim);

// Steals from a P whose work is plainly worth it, without watching first.
bool StealInPassing(Machine& machine);

// Whether the machine has lately spent so much of its time on sharing with other running Ps that
// they would get on faster without it. If so, it raises the patience.
bool SharesTooMuch(Machine& machine);

// Adjusts the patience, once a machine that stole has run out of work.
void JudgeTheft(Machine& machine);

}  // namespace goro::detail
