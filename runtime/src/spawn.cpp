// The beginning and the end of a goroutine.
#include "goro/detail/spawn.hpp"

#include <algorithm>
#include <cstddef>
#include <exception>

#include "bubble.hpp"
#include "context_switch.hpp"
#include "fatal.hpp"
#include "goro/go.hpp"
#include "goro/panic.hpp"
#include "scheduler.hpp"
#include "settings.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

constexpr size_t kSlabSize = size_t{256} << 10;
constexpr uint64_t kIdBatch = 1024;

Atomic<uint64_t> next_id_batch{0};

void* StorageOf(Goroutine& goroutine) {
  if constexpr (kSanitized) return SanitizedClosure(goroutine);
  return goroutine.closure.data();
}

Goroutine& OwnerOf(void* storage) {
  if constexpr (kSanitized) return OwnerOfSanitizedClosure(storage);
  return *reinterpret_cast<Goroutine*>(static_cast<std::byte*>(storage) -
                                       offsetof(Goroutine, closure));
}

Goroutine* TakeRecord(Machine& machine) {
  Goroutine* goroutine = machine.processor != nullptr
                             ? machine.processor->goroutines.Take(goroutine_pool)
                             : TakeUncached(goroutine_pool);
  if constexpr (kSanitized) MakeSanitizedClosure(*goroutine);
  return goroutine;
}

void FreeRecord(Machine& machine, Goroutine* goroutine) {
  if constexpr (kSanitized) FreeSanitizedClosure(*goroutine);
  if (machine.processor != nullptr) {
    machine.processor->goroutines.Give(goroutine_pool, goroutine);
  } else {
    GiveUncached(goroutine_pool, goroutine);
  }
}

// The release pairs with the acquire loads in NumGoroutine.
void Increment(Atomic<uint64_t>& count) { count.store(count.load(kRelaxed) + 1, kRelease); }

uint64_t NewId(Machine& machine) {
  if (machine.next_goroutine_id % kIdBatch == 0) [[unlikely]] {
    machine.next_goroutine_id = next_id_batch.fetch_add(kIdBatch, kRelaxed);
  }
  return ++machine.next_goroutine_id;
}

[[gnu::always_inline]] inline void Describe(Machine& machine, Goroutine& goroutine,
                                            GoroutineBody body, std::source_location where,
                                            const SpawnOptions* options) {
  goroutine.exceptions = {};
  goroutine.saved_errno = 0;
  goroutine.traits = 0;
  goroutine.stack_log2 = default_stack_log2;
  goroutine.internal = false;
  goroutine.stack = nullptr;
  goroutine.body = body;
  goroutine.id = NewId(machine);
  goroutine.creator_id = machine.current->id;
  goroutine.created_at = where;
  goroutine.name_size = 0;
  if (options != nullptr) {
    goroutine.internal = options->internal;
    goroutine.name_size =
        static_cast<uint8_t>(options->name.copy(goroutine.name.data(), goroutine.name.size()));
    if (options->stack_size != 0) goroutine.stack_log2 = StackLog2(options->stack_size);
    if (goroutine.stack_log2 != default_stack_log2) goroutine.traits = Goroutine::kOddStack;
  }
  goroutine.wait_reason.store(WaitReason::kRunnable, kRelaxed);
  if (!goroutine.internal) Increment(machine.spawned);
  race::Waking(goroutine);
  Trace(machine, TraceEvent::kSpawn, machine.processor, &goroutine);
}

// An exception that leaves this is fatal where it is thrown: see goro_goroutine_entry.
[[gnu::always_inline]] inline void RunBody(Goroutine& goroutine) {
  goroutine.body(StorageOf(goroutine));
  if (goroutine.locals != nullptr) DestroyLocals(goroutine);
}

// Counts the running goroutine out, and frees its record. Returns its stack.
[[gnu::always_inline]] inline Stack* Retire(Machine& machine) {
  Goroutine* ended = machine.current;
  Stack* stack = ended->stack;
  ended->wait_reason.store(WaitReason::kDead, kRelaxed);
  if constexpr (kSanitized) EndFiber(machine);
  FreeRecord(machine, ended);
  return stack;
}

[[noreturn]] void LeaveStack(Machine& machine, Stack* stack) {
  machine.dead_stack = stack;
  Jump(machine, nullptr, machine.own, machine.own.context.Take());
  __builtin_unreachable();
}

[[noreturn, gnu::noinline]] void FinishSlowly(Machine& machine) {
  machine.must_exit = machine.current->Has(Goroutine::kOwnsThread);
  machine.current->thread_locks = 0;
  if (machine.bubble != nullptr) {
    // Its end may bring the verdict, and the report must not find it alive.
    machine.current->wait_reason.store(WaitReason::kDead, kRelaxed);
    machine.bubble->End(machine);
  }
  LeaveStack(machine, Retire(machine));
}

// Ends the running goroutine. Returns if the next one is new, and has taken over its stack.
[[gnu::always_inline]] inline void Finish(Machine& machine) {
  if (!machine.current->internal) Increment(machine.ended);
  Trace(machine, TraceEvent::kEnd);
  Processor* processor = machine.processor;
  // A sanitizer must see a stack left before it is used again.
  if (kSanitized || processor == nullptr || machine.current->traits != 0) [[unlikely]]
    FinishSlowly(machine);

  Stack* stack = Retire(machine);
  ++processor->endings;
  Goroutine* next = processor->BeginTurn() ? processor->queue.Pop(machine.bias) : nullptr;
  if (next != nullptr) [[likely]] {
    if (next->stack == nullptr && next->traits == 0) {
      next->stack = stack;
      return Install(machine, nullptr, *next);
    }
    if (void* context = DirectContext(machine, *next)) {
      FreeStack(&processor->stacks, stack);  // Only this P can take it, and only after the jump.
      Jump(machine, nullptr, *next, context);
    }
  }
  LeaveStack(machine, stack);
}

void JoinBubble(Machine& machine, Goroutine& goroutine) {
  if (machine.bubble != nullptr) machine.bubble->Admit(goroutine);
}

struct Call {
  void (*function)(void*);
  void* argument;
};

}  // namespace

constinit SlabPool<Goroutine> goroutine_pool(
    kSlabSize, (kSlabSize - sizeof(Slab<Goroutine>)) / sizeof(Goroutine), "goroutines");

void RunGoroutines(Transfer transfer) {
  if constexpr (kSanitized) BeginFiber();
  FinishSwitch(transfer);
  Thread* thread = CurrentThread();
  while (true) {
    Goroutine& goroutine = *thread->current;
    LeaveRuntime(*thread);
    RunBody(goroutine);
    thread = EnterRuntime();
    Finish(AsMachine(*thread));
  }
}

void* ReserveGoroutine() {
  const Entry entry;
  return StorageOf(*TakeRecord(AsMachine(entry.thread())));
}

void AbandonGoroutine(void* storage) {
  const Entry entry;
  FreeRecord(AsMachine(entry.thread()), &OwnerOf(storage));
}

void CheckSpawnOptions(const SpawnOptions& options) {
  if (options.stack_size != 0 &&
      (options.stack_size < kMinStackSize || options.stack_size > kMaxStackSize)) {
    throw Panic(
        absl::StrFormat("goro: stack_size %d is not between 16 KiB and 1 GiB", options.stack_size));
  }
}

void StartGoroutine(void* storage, GoroutineBody body, std::source_location where,
                    const SpawnOptions* options) {
  const Entry entry;
  Machine& machine = AsMachine(entry.thread());
  Goroutine& goroutine = OwnerOf(storage);
  Describe(machine, goroutine, body, where, options);
  if (machine.processor == nullptr || machine.bubble != nullptr) [[unlikely]] {
    JoinBubble(machine, goroutine);
    return Wake(machine, &goroutine);
  }
  machine.processor->queue.PushNew(machine.bias, &goroutine);
  AnnounceWork(*machine.processor);
}

void Spawn(Thread& thread, void (*function)(void*), void* argument, std::source_location where,
           bool internal, WakeList& woken) {
  Machine& machine = AsMachine(thread);
  Goroutine& goroutine = *TakeRecord(machine);
  new (StorageOf(goroutine)) Call{function, argument};
  const GoroutineBody body = [](void* closure) {
    const Call& call = *static_cast<Call*>(closure);
    call.function(call.argument);
  };
  const SpawnOptions options{.name = {}, .internal = internal};
  Describe(machine, goroutine, body, where, &options);
  JoinBubble(machine, goroutine);
  race::AcquireOnResume(goroutine, argument);
  woken.Add(&goroutine);
}

void RunAndWait(void (*function)(void*), void* argument, Where where) {
  struct Job {
    Call call;
    Goroutine* caller;
  };
  const auto run = [](void* address) {
    const Job job = *static_cast<Job*>(address);
    job.call.function(job.call.argument);
    DestroyLocals(*CurrentThread()->current);
    const Entry entry;
    // It is counted out now, so that the caller does not find it in NumGoroutine.
    entry.thread().current->internal = true;
    Increment(AsMachine(entry.thread()).ended);
    Wake(entry.thread(), job.caller);
  };
  Entry entry;
  Job job{{function, argument}, PrepareToPark(entry.thread(), WaitReason::kRun)};
  WakeList started;
  Spawn(entry.thread(), run, &job, where, false, started);
  started.WakeAll(entry.thread());
  entry.Park();
}

void FlushCaches(Processor& processor) {
  processor.goroutines.Flush(goroutine_pool);
  FlushStackCache(processor.stacks);
}

}  // namespace goro::detail
