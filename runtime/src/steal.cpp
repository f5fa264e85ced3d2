#include "steal.hpp"

#include <algorithm>

#include "scheduler.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

constexpr Nanos kLeastPatience = 2 * kMicrosecond;
constexpr Nanos kMostPatience = 500 * kMicrosecond;
// Turns this long outweigh the cache misses of moving.
constexpr Nanos kCoarseTurn = 2 * kMicrosecond;
// A thief that is busy for this long has earned its wake-up.
constexpr Nanos kLongEpisode = 100 * kMicrosecond;
// The victim waits for its queue while the thief walks it.
constexpr int64_t kMostPerSteal = 64;

alignas(128) Atomic<Nanos> patience{kLeastPatience};

bool PlainlyWorthIt(const Processor& victim) {
  return patience.load(kRelaxed) == kLeastPatience &&
         victim.turn_cost.load(kRelaxed) >= kCoarseTurn;
}

// How long a P that keeps switching may have a backlog. Short turns get through it quickly anyway.
Nanos BacklogPatience(const Processor& victim, Nanos wait) {
  return 20 * kMicrosecond + (victim.turn_cost.load(kRelaxed) >= kCoarseTurn ? 8 : 32) * wait;
}

// A goroutine that is caught in a runtime call is likely to be making many.
bool InRuntimeCall(const Processor& processor) {
  const Machine* machine = processor.machine.load(kRelaxed);
  return machine != nullptr && machine->lease.inside();
}

// Whether it has done nothing but compute, or block, since the theft.
bool StillStuck(const Theft& theft) {
  const Processor& victim = *theft.victim;
  for (int look = 0; look < 4; ++look) {
    if (InRuntimeCall(victim)) return false;
    CpuPause();
  }
  return victim.turns.load(kRelaxed) == theft.victim_turns &&
         victim.queue.size() == theft.victim_queue;
}

bool Excessive(Nanos sharing_cost, Nanos span) {
  return sharing_cost > kCoarseTurn && 3 * sharing_cost > span;
}

void Learn(bool paid) {
  const Nanos before = patience.load(kRelaxed);
  const Nanos after = std::clamp(paid ? before / 2 : before * 4, kLeastPatience, kMostPatience);
  if (after != before) patience.store(after, kRelaxed);
}

}  // namespace

Prospects Lookout::Survey(Nanos now) {
  Prospects prospects;
  const Nanos wait = patience.load(kRelaxed);
  for (Processor* processor : AllProcessors()) {
    const uint64_t turns = processor->turns.load(kRelaxed);
    const int64_t queued = processor->queue.size();
    Sighting& last = sightings_[processor->id];
    if (static_cast<size_t>(processor->id) == sighted_) {
      last = {turns, queued, now, now};
      ++sighted_;
    }
    const bool switched = turns != last.turns;
    const bool changed =
        switched || queued != last.queued || (queued > 0 && InRuntimeCall(*processor));
    if (changed) last.unchanged_since = now;
    // One goroutine in runnext, on a P that switches, is not a backlog.
    if (queued < 2 && switched) last.backlog_since = now;
    if (last.queued == 0) last.backlog_since = now;
    last.turns = turns;
    last.queued = queued;
    prospects.active = prospects.active || queued > 0 || (switched && processor->running());
    if (queued == 0) continue;
    Nanos ripe_at = PlainlyWorthIt(*processor) ? now : kNever;
    if (!changed) ripe_at = std::min(ripe_at, last.unchanged_since + wait);
    if (last.backlog_since < now) {
      ripe_at = std::min(ripe_at, last.backlog_since + BacklogPatience(*processor, wait));
    }
    if (ripe_at < prospects.ripe_at) {
      prospects.ripe_at = ripe_at;
      if (ripe_at <= now) prospects.victim = processor;
    }
  }
  return prospects;
}

bool Steal(Machine& machine, Processor& victim) {
  Processor& own = *machine.processor;
  GoroutineList loot;
  const uint64_t victim_turns = victim.turns.load(kRelaxed);
  const int64_t count = victim.queue.StealHalf(machine.bias, kMostPerSteal, loot);
  if (count == 0) return false;
  own.queue.PushBack(machine.bias, loot, count);
  own.steals.store(own.steals.load(kRelaxed) + 1, kRelaxed);
  Trace(machine, TraceEvent::kSteal, &victim, nullptr);
  const Nanos now = ReadClock();
  machine.window_start = now;
  machine.window_sharing_cost = machine.bias.SharingCost();
  machine.theft = {.victim = &victim,
                   .victim_turns = victim_turns,
                   .victim_queue = victim.queue.size(),
                   .own_turns = own.turns.load(kRelaxed),
                   .own_endings = own.endings,
                   .sharing_cost = machine.bias.SharingCost(),
                   .time = now};
  return true;
}

bool StealInPassing(Machine& machine) {
  if (scheduler.running.load(kRelaxed) < 2 || !scheduler.suspended.empty()) return false;
  const std::span all = AllProcessors();
  const size_t first = machine.Random(static_cast<uint32_t>(all.size()));
  for (size_t i = 0; i < all.size(); ++i) {
    Processor& victim = *all[(first + i) % all.size()];
    if (PlainlyWorthIt(victim) && !victim.queue.empty() && Steal(machine, victim)) {
      return true;
    }
  }
  return false;
}

void JudgeTheft(Machine& machine) {
  const Theft theft = std::exchange(machine.theft, {});
  if (theft.victim == nullptr) return;
  const Processor& own = *machine.processor;
  const Nanos busy = own.now - theft.time;
  const Nanos turn_cost =
      TurnCost(busy, own.turns.load(kRelaxed) - theft.own_turns, own.endings - theft.own_endings);
  const bool fought = Excessive(machine.bias.SharingCost() - theft.sharing_cost, busy);
  const bool paid =
      !fought && (busy >= kLongEpisode || turn_cost >= kCoarseTurn || StillStuck(theft));
  Learn(paid);
}

bool SharesTooMuch(Machine& machine) {
  const Nanos span = machine.processor->now - machine.window_start;
  if (span < kLongEpisode) return false;
  const Nanos cost = machine.bias.SharingCost();
  const bool excessive = Excessive(cost - machine.window_sharing_cost, span);
  machine.window_start += span;
  machine.window_sharing_cost = cost;
  if (scheduler.running.load(kRelaxed) < 2) {
    // Taking the only work of a P that was held up for a moment just moves it to a cold cache.
    const bool only_moved = std::exchange(machine.theft, {}).victim != nullptr &&
                            machine.processor->turn_cost.load(kRelaxed) < kCoarseTurn;
    if (only_moved) Learn(false);
    return false;
  }
  if (!excessive) return false;
  machine.theft = {};
  Learn(false);
  return true;
}

}  // namespace goro::detail
