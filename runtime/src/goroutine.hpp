// G: the record of one goroutine.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <source_location>

#include "fiber.hpp"
#include "goro/detail/spawn.hpp"
#include "saved_context.hpp"
#include "slab_pool.hpp"
#include "stack.hpp"

namespace goro::detail {

struct LocalValue;
struct Machine;
enum class Standing : uint8_t;

// The C++ ABI's __cxa_eh_globals.
struct ExceptionState {
  void* caught = nullptr;
  unsigned int uncaught = 0;
  unsigned int padding = 0;  // Named, so that a copy is one move.
};

// A field belongs to whoever holds the goroutine: the thread that runs it, or the lock of the queue
// that it is in. Dumps read some without either.
struct alignas(64) Goroutine {
  // A goroutine with any trait is switched to and from by the scheduler loop, never directly.
  enum Trait : uint8_t {
    kOwnsThread = 1U << 0,   // Locked to `machine`, or a plain thread. It waits on that thread.
    kSharesGuard = 1U << 1,  // Its stack is guarded only while it runs.
    kOddStack = 1U << 2,     // Its stack is not of the default size.
    kInBubble = 1U << 3,     // Under synctest: `bubble` says when it runs.
  };

  [[nodiscard]] bool Has(Trait trait) const { return (traits & trait) != 0; }

  // For one that is first in a queue, and may have waited until it left the caches: starts fetching
  // its innermost frames, and the record that will be first after it.
  [[gnu::always_inline]] void Prefetch() const {
    context.Prefetch(6);
    __builtin_prefetch(next, 1);
  }

  // What a switch touches comes first, in one cache line.
  SavedContext context;
  Goroutine* next = nullptr;
  ExceptionState exceptions;
  int saved_errno = 0;
  Atomic<WaitReason> wait_reason{WaitReason::kDead};
  uint8_t traits = 0;
  uint8_t stack_log2 = 0;
  bool internal = false;
  Atomic<Nanos> parked_at{0};  // To within a few milliseconds.
  Stack* stack = nullptr;      // Null until it first runs.
  GoroutineBody body = nullptr;

  uint64_t id = 0;  // 0 for a plain thread.
  uint64_t creator_id = 0;
  std::source_location created_at;
  LocalValue* locals = nullptr;
  Slab<Goroutine>* slab = nullptr;
  Machine* machine = nullptr;  // With kOwnsThread.
  Bubble* bubble = nullptr;    // With kInBubble.
  uint32_t thread_locks = 0;
  uint8_t name_size = 0;
  Standing standing{};          // With kInBubble, under the bubble's lock.
  bool marked_durable = false;  // See MarkDurable.

  alignas(std::max_align_t) std::array<std::byte, kInlineClosureSize> closure;
  std::array<char, 96> name;
  [[no_unique_address]] Fiber fiber;
};

static_assert(kSanitized || sizeof(Goroutine) == 320);

using GoroutineList = IntrusiveList<Goroutine>;
using GoroutineCache = SlabCache<Goroutine, 64, 2048>;

extern SlabPool<Goroutine> goroutine_pool;

// Destroys the values of its Locals. Call it on the goroutine, outside the runtime.
void DestroyLocals(Goroutine& goroutine);

}  // namespace goro::detail
