#include "loop.hpp"

#include "bubble.hpp"
#include "context_switch.hpp"
#include "exit.hpp"
#include "handoff.hpp"
#include "housekeeping.hpp"
#include "idle.hpp"
#include "scheduler.hpp"
#include "stack_guard.hpp"
#include "steal.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

void RequeueYielded(Machine& machine) {
  Goroutine* yielded = std::exchange(machine.yielded, nullptr);
  if (yielded == nullptr) return;
  GoroutineList one;
  one.PushBack(yielded);
  machine.processor->queue.PushBack(machine.bias, one, 1);
}

// Returns null if the machine has given up its P, or should look again.
Goroutine* FindWork(Machine& machine) {
  if (machine.chosen != nullptr) return std::exchange(machine.chosen, nullptr);
  Processor& processor = *machine.processor;
  const bool due = processor.housekeeping_turn.load(kRelaxed) <= processor.turns.load(kRelaxed);
  if (due || processor.queue.empty()) Housekeep(machine);
  RequeueYielded(machine);
  if (GiveWay(machine)) return nullptr;
  if (Goroutine* next = processor.queue.Pop(machine.bias)) return next;
  JudgeTheft(machine);
  ReviewCall(processor);
  if (!StealInPassing(machine)) GoIdle(machine);
  return nullptr;
}

// Runs `goroutine`, and those that it switches to, until one of them switches back.
void Execute(Machine& machine, Goroutine& goroutine) {
  Processor& processor = *machine.processor;
  if (!processor.queue.empty() || !scheduler.global_queue.empty()) AnnounceWork(processor);
  (void)processor.BeginTurn();
  void* context =
      goroutine.stack == nullptr ? GiveStack(processor, goroutine) : goroutine.context.Await();
  if (goroutine.Has(Goroutine::kSharesGuard)) {
    machine.pinned_stack = goroutine.stack;
    PinGuard(*goroutine.stack);
  }

  if (goroutine.Has(Goroutine::kInBubble)) goroutine.bubble->Resume(machine, goroutine);
  Trace(machine, TraceEvent::kRun, &processor, &goroutine);
  const Transfer transfer = SwitchTo(machine, goroutine, context);

  if (machine.pinned_stack != nullptr) UnpinGuard(*std::exchange(machine.pinned_stack, nullptr));
  FinishSwitch(transfer);
  if (machine.dead_stack != nullptr) {
    if constexpr (kSanitized) BuryFiber(machine, *machine.dead_stack);
    FreeStack(machine.processor != nullptr ? &machine.processor->stacks : nullptr,
              std::exchange(machine.dead_stack, nullptr));
  }
}

}  // namespace

void RunSchedulerLoop(Machine& machine) {
  while (!machine.must_exit) {
    if (machine.processor == nullptr && !WaitForWork(machine)) return;
    if (machine.lease.Has(Lease::kStop)) ResumeUnlessExiting(machine);
    if (Goroutine* next = FindWork(machine)) Execute(machine, *next);
  }
  HandOff(machine);
  SchedulerLock lock;
  --scheduler.threads;
  lock.CallStarter();
}

}  // namespace goro::detail
