#include "overflow.hpp"

#include <sys/mman.h>

#include <array>
#include <csignal>

#include "dump.hpp"
#include "goro/panic.hpp"
#include "pause.hpp"
#include "signal_chain.hpp"

namespace goro::detail {
namespace {

constexpr size_t kSignalStackSize = size_t{256} << 10;

SignalChain chain;

// The goroutine of this thread in whose guard `address` lies, or null.
Goroutine* FindOverflowed(const char* address) {
  const Machine* machine = CurrentMachine();
  if (machine == nullptr) return nullptr;
  const auto guards = [address](const Goroutine& goroutine) {
    const Stack* stack = goroutine.stack;
    return stack != nullptr && address >= stack->guard_start() && address < stack->bottom;
  };
  if (guards(*machine->current)) return machine->current;
  if (!machine->lease.inside()) return nullptr;
  // A switch changes `current` before it pushes the registers of the goroutine that it leaves.
  const InspectionLock lock(nullptr, ReadClock() + kSecond);
  return goroutine_pool.FindUnlocked([&](const Goroutine& goroutine) {
    return goroutine.wait_reason.load(kRelaxed) != WaitReason::kDead && guards(goroutine);
  });
}

void OnFault(int signal, siginfo_t* info, void* context) {
  const auto* address = static_cast<const char*>(info->si_addr);
  if (Goroutine* goroutine = info->si_code > 0 ? FindOverflowed(address) : nullptr) {
    CurrentMachine()->current = goroutine;  // The dump takes this stack to be that of `current`.
    std::array<char, 768> message{};
    absl::SNPrintF(message.data(), message.size(),
                   "stack overflow\n%s has used up its %d KiB of stack. Give it more with "
                   "GoOptions{.stack_size = ...}, or give every goroutine more with "
                   "GORO_STACK_SIZE (such as 8M).",
                   Label(*goroutine).data(), goroutine->stack->size() >> 10);
    Fatal(message.data());
  }
  if (chain.Forward(signal, info, context)) return;
  // On return the fault repeats, and now ends the process as it would have without us.
  std::signal(signal, SIG_DFL);
  if (info->si_code <= 0) raise(signal);
}

}  // namespace

void InitOverflowHandler() { chain.Install(SIGSEGV, OnFault); }

void AttachSignalStack(Machine& machine) {
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) == 0) return;  // A sanitizer has given it one.
  machine.signal_stack = MapMemory(kSignalStackSize, "a signal stack");
  stack = {.ss_sp = machine.signal_stack, .ss_flags = 0, .ss_size = kSignalStackSize};
  sigaltstack(&stack, nullptr);
}

void DetachSignalStack(Machine& machine) {
  if (machine.signal_stack == nullptr) return;
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  sigaltstack(&none, nullptr);
  munmap(std::exchange(machine.signal_stack, nullptr), kSignalStackSize);
}

}  // namespace goro::detail
