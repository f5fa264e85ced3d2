// M: a thread that runs goroutines, or a plain thread that has called goro.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <cstdint>
#include <ctime>

#include "goro/detail/thread.hpp"
#include "goroutine.hpp"
#include "note.hpp"
#include "processor.hpp"

namespace goro::detail {

struct Registers;

// What a thief remembers in order to judge afterwards whether stealing paid.
struct Theft {
  Processor* victim = nullptr;
  uint64_t victim_turns = 0;
  int64_t victim_queue = 0;
  uint64_t own_turns = 0;
  uint64_t own_endings = 0;
  Nanos sharing_cost = 0;
  Nanos time = 0;
};

// Reused but never freed. A field with no note belongs to its thread.
struct alignas(128) Machine : Thread {
  enum class State : uint8_t {
    kUnused,
    kPlain,    // Not one of ours.
    kService,  // The monitor, the starter or the janitor.
    kBusy,
    kResting,  // Running nothing, and sure to look for kStop before it does.
  };

  explicit Machine(uint32_t identity) : Thread(identity), id(identity) {}

  [[nodiscard]] bool plain() const { return state.load(kRelaxed) == State::kPlain; }

  // Null without a P. Whoever hands it one, while it waits, writes this before posting the note.
  Processor* processor = nullptr;
  ExceptionState* exceptions = nullptr;  // The thread's own, and its errno.
  int* errno_address = nullptr;
  Atomic<void*> discarded_context{nullptr};  // The slot for a context that will never resume.

  // For the scheduler loop, from the goroutine that switched to it.
  Goroutine* chosen = nullptr;   // Dequeued, and to run next.
  Goroutine* yielded = nullptr;  // To be queued behind what housekeeping finds.
  Stack* pinned_stack = nullptr;
  Stack* dead_stack = nullptr;
  [[no_unique_address]] Fiber ended_fiber;
  bool must_exit = false;
  bool starting = false;

  uint64_t next_goroutine_id = 0;
  Atomic<uint64_t> spawned{0};  // Users' goroutines; read by NumGoroutine.
  Atomic<uint64_t> ended{0};
  Theft theft;
  Nanos window_start = 0;  // Of the span over which SharesTooMuch measures.
  Nanos window_sharing_cost = 0;
  bool last_wait_was_short = false;

  // Set before the thread first runs user code; the monitor reads them.
  Atomic<pid_t> tid{0};
  Atomic<clockid_t> cpu_clock{0};
  Atomic<bool> has_ticks{false};
  timer_t tick_timer{};
  void* signal_stack = nullptr;

  // Written, as `processor` is, by whoever hands it a P: see steer.hpp.
  bool steered = false;
  cpu_set_t usual_cores{};

  alignas(64) Note note;
  Atomic<State> state{State::kUnused};
  Atomic<const Registers*> view{nullptr};  // Where its thread waits, for dumps: see InView.
  Atomic<Nanos> idle_since{0};             // From ReportThreadIdle, for the janitor.
  Machine* next = nullptr;                 // In one of the scheduler's lists, under its lock.
  Machine* next_made = nullptr;            // Among all; never changes.
  const uint32_t id;

  // The scheduler loop's context; or, on a plain thread, what stands in for a goroutine.
  Goroutine own;
};

inline Machine& AsMachine(Thread& thread) { return static_cast<Machine&>(thread); }

// Null on a thread that has not called goro.
inline Machine* CurrentMachine() { return static_cast<Machine*>(CurrentThread()); }

// The list, through next_made, of every record. It only grows at the head.
Machine* FirstMachine();
extern Atomic<Machine*> first_machine;  // For the debugger.

// Gives the calling thread a record, and takes it away again. Call them outside the runtime.
Machine& AttachMachine(Machine::State state);
void DetachMachine(Machine& machine);

// Makes the thread's own record the one that parks, as on a plain thread.
void ActAsPlainThread(Machine& machine);

// Waits for the machine's note, resting. At exit it then stays stopped.
void Rest(Machine& machine);

}  // namespace goro::detail
