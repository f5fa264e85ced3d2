// Every stack switch. It uses Boost's bare fcontext: from 1.88 `fiber` swaps exception state in a
// way that goes wrong when a goroutine changes threads.
#pragma once

#include <bit>
#include <boost/context/detail/fcontext.hpp>

#include "frames.hpp"
#include "goro/detail/park.hpp"
#include "machine.hpp"

namespace goro::detail {

// The first function on every stack, after the switch to it.
[[noreturn]] void RunGoroutines(Transfer transfer);

// A context that enters RunGoroutines on `stack`.
inline void* MakeContext(const Stack& stack) {
  const size_t size = stack.size() - stack.top_gap;
  return boost::context::detail::make_fcontext(stack.bottom + size, size, goro_goroutine_entry);
}

// Makes `to` the machine's goroutine, with the errno and exceptions in flight that it left.
// Those of the thread go to `from`, unless that is null.
[[gnu::always_inline]] inline void Install(Machine& machine, Goroutine* from, Goroutine& to) {
  ExceptionState& exceptions = *machine.exceptions;
  int& error = *machine.errno_address;
  if (from != nullptr) {
    from->exceptions = exceptions;
    from->saved_errno = error;
  }
  exceptions = to.exceptions;
  error = to.saved_errno;
  machine.current = &to;
}

[[gnu::always_inline]] inline Transfer JumpToContext(void* context, void* slot) {
  // Converting the result would keep this from being a tail call, and every return after the switch
  // would then be mispredicted.
  static_assert(sizeof(boost::context::detail::transfer_t) == sizeof(Transfer) &&
                std::endian::native == std::endian::little);
  void (*const jump)() = reinterpret_cast<void (*)()>(&boost::context::detail::jump_fcontext);
  return reinterpret_cast<Transfer (*)(void*, void*)>(jump)(context, slot);
}

// Resumes `to` at `context`. `from` is the running goroutine, or null if that has ended.
[[gnu::always_inline]] inline Transfer Jump(Machine& machine, Goroutine* from, Goroutine& to,
                                            void* context) {
  Atomic<void*>& slot = from != nullptr ? from->context.slot() : machine.discarded_context;
  Install(machine, from, to);
  if constexpr (kSanitized) return SwitchFiber(from, to, context, &slot);
  return JumpToContext(context, &slot);
}

// Switches from the running goroutine, and returns when something switches back to it.
[[gnu::always_inline]] inline Transfer SwitchTo(Machine& machine, Goroutine& to, void* context) {
  if (machine.current == nullptr) __builtin_unreachable();
  return Jump(machine, machine.current, to, context);
}

[[gnu::always_inline]] inline Transfer SwitchToScheduler(Machine& machine) {
  return SwitchTo(machine, machine.own, machine.own.context.Take());
}

// What to return in place of a switch that was not needed.
inline Transfer NoSwitch(Machine& machine) {
  return MakeTransfer(nullptr, &machine.discarded_context);
}

// Gives a new goroutine its stack. Returns the context at which it starts.
inline void* GiveStack(Processor& processor, Goroutine& goroutine) {
  goroutine.stack = AllocateStack(&processor.stacks, goroutine.stack_log2);
  if (goroutine.stack->shares_guard()) goroutine.traits |= Goroutine::kSharesGuard;
  return MakeContext(*goroutine.stack);
}

// The context of `next`, if a goroutine may switch straight to it. Otherwise returns null, and
// leaves `next` for the scheduler loop.
inline void* DirectContext(Machine& machine, Goroutine& next) {
  if (void* context = next.context.Take()) {
    if (next.traits == 0) return context;
    next.context.slot().store(context, kRelaxed);
  } else if (next.stack == nullptr) {
    void* start = GiveStack(*machine.processor, next);
    if (next.traits == 0) return start;
    next.context.slot().store(start, kRelaxed);
  }
  machine.chosen = &next;
  return nullptr;
}

}  // namespace goro::detail
