// P: the right to run goroutines, with the queue, timers and caches that go with it.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "goro/runtime.hpp"
#include "goroutine.hpp"
#include "run_queue.hpp"
#include "timer_heap.hpp"

namespace goro::detail {

// Never freed. A field with no note belongs to the thread that holds the P, inside the runtime.
struct alignas(128) Processor {
  enum class State : uint8_t {
    kDead,      // Beyond GOMAXPROCS. Its timers still fire: see ForEachHeapOf.
    kIdle,      // Its queue is empty.
    kOrphaned,  // It has work, and waits for a thread.
    kRunning,
  };

  explicit Processor(int index) : id(index) {}

  // Counts a switch. Returns false if housekeeping should come first.
  [[nodiscard]] bool BeginTurn() {
    const uint64_t count = turns.load(kRelaxed) + 1;
    turns.store(count, kRelaxed);
    return count < housekeeping_turn.load(kRelaxed);
  }

  // From any thread: housekeeping comes before the next switch.
  void Poke() { housekeeping_turn.store(0, kRelaxed); }

  [[nodiscard]] bool running() const { return state.load(kRelaxed) == State::kRunning; }

  RunQueue<Goroutine> queue;
  Atomic<uint64_t> turns{0};  // Others read it to see whether the P is getting on.
  Atomic<uint64_t> housekeeping_turn{0};
  uint64_t endings = 0;  // Turns in which a goroutine ended.
  Nanos now = 0;         // At the last housekeeping.
  GoroutineCache goroutines;
  StackCache stacks;

  // Housekeeping's memory.
  uint64_t turns_then = 0;
  uint64_t endings_then = 0;
  int64_t turns_between = 1;
  uint32_t slice = 0;
  Nanos slice_start = 0;
  Nanos resume_at = 0;    // Until then, its own work comes before suspended threads.
  Nanos head_start = -1;  // If not negative, the next housekeeping sets resume_at this far off.
  int resumes_in_a_row = 0;

  // Its calls for a watcher: see CallWatcherForOwnWork.
  Nanos called_at = 0;   // The first since it was last idle.
  int futile_calls = 0;  // In a row.

  // Written by its holder, and read by others as hints.
  alignas(64) Atomic<Nanos> turn_cost{0};  // The recent mean of TurnCost.
  Atomic<Nanos> polled_at{0};
  Atomic<uint64_t> steals{0};
  Atomic<uint64_t> spent_turn{
      UINT64_MAX};                   // This turn may be preempted. The monitor writes it too.
  Atomic<bool> flush_caches{false};  // Set by the janitor.

  // Under the scheduler's lock; others read the atomics as hints.
  alignas(64) Atomic<State> state{State::kDead};
  Atomic<Machine*> machine{nullptr};
  Processor* next = nullptr;
  const int id;

  TimerHeap timers;
};

// Every P that has ever been wanted. Written under the scheduler's lock.
struct ProcessorTable {
  Atomic<int> wanted{0};  // GOMAXPROCS.
  Atomic<int> made{0};    // The release store publishes the slots to the acquire in AllProcessors.
  std::array<Processor*, kMaxProcs> slots{};
};

extern ProcessorTable processor_table;

inline int Procs() { return processor_table.wanted.load(kRelaxed); }

inline std::span<Processor* const> AllProcessors() {
  return std::span(processor_table.slots).first(processor_table.made.load(kAcquire));
}

inline bool Retiring(const Processor& processor) { return processor.id >= Procs(); }

// The heaps that `processor` looks after: its own, and its share of the dead Ps'.
template <class Visit>
void ForEachHeapOf(const Processor& processor, Visit visit) {
  const std::span all = AllProcessors();
  const auto stride = static_cast<size_t>(Procs());
  for (auto i = static_cast<size_t>(processor.id); i < all.size(); i += stride) {
    visit(all[i]->timers);
  }
}

// Returns its cached records and stacks to the pools.
void FlushCaches(Processor& processor);

}  // namespace goro::detail
