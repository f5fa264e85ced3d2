#include "backtrace.hpp"

#include <unistd.h>
#include <unwind.h>

#include <csetjmp>
#include <csignal>
#include <utility>

#include "goro/detail/atomic.hpp"

namespace goro::detail {
namespace {

constexpr size_t kMostFrames = 200'000;  // About a tenth of a second.
constexpr int kMostGuesses = 64;

// The handler is installed anew for each dump, since the program may have replaced the runtime's.
struct sigaction displaced;
Atomic<pid_t> walking_thread{0};
sigjmp_buf escape;

void OnFault(int signal) {
  if (walking_thread.load(kRelaxed) == gettid()) siglongjmp(escape, 1);
  sigaction(signal, &displaced, nullptr);  // The fault repeats, and goes where it would have gone.
}

uintptr_t FunctionAt(uintptr_t return_address) {
  return reinterpret_cast<uintptr_t>(
      _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(return_address)));
}

struct Walker {
  _Unwind_Reason_Code Visit(_Unwind_Context* context) {
    int interrupted = 0;
    const uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
    started = started || (pc == from.pc && _Unwind_GetCFA(context) == from.sp);
    if (!started) return _URC_NO_REASON;
    if (pc == 0 || trace.omitted == kMostFrames) return _URC_NORMAL_STOP;
    if (_Unwind_GetRegionStart(context) == reinterpret_cast<uintptr_t>(&goro_goroutine_entry)) {
      trace.reached_entry = true;
      return _URC_NORMAL_STOP;
    }
    if (interrupted != 0 && !std::exchange(left_handler, true)) trace = {};
    trace.Add(interrupted != 0 ? pc : pc - 1);
    return _URC_NO_REASON;
  }

  const Registers& from;
  Backtrace trace{};
  bool started = false;  // Past the frames of the walk itself.
  bool left_handler = false;
};

void WalkUnlessFaulting(void* walker) {
  if (sigsetjmp(escape, /*savemask=*/0) != 0) return;
  _Unwind_Backtrace([](_Unwind_Context* context,
                       void* self) { return static_cast<Walker*>(self)->Visit(context); },
                    walker);
}

}  // namespace

void Backtrace::Add(uintptr_t pc) {
  if (size == kCapacity) {
    std::shift_left(pcs.begin() + kInnermost, pcs.end(), 1);
    --size;
    ++omitted;
  }
  pcs[size++] = pc;
}

Unwinder::Unwinder() {
  struct sigaction action{};
  action.sa_handler = OnFault;
  action.sa_flags = SA_ONSTACK | SA_NODEFER;
  sigaction(SIGSEGV, &action, &displaced);
}

Unwinder::~Unwinder() { sigaction(SIGSEGV, &displaced, nullptr); }

Backtrace Unwinder::Walk(const Registers& from) const {
  Walker walker{from};
  walking_thread.store(gettid(), kRelaxed);
  goro_call_from(WalkUnlessFaulting, &walker, nullptr, &from);
  walking_thread.store(0, kRelaxed);
  return walker.trace;
}

Backtrace Unwinder::WalkCopy(uintptr_t pc, std::span<uintptr_t> copy, uintptr_t original) const {
  const auto start = reinterpret_cast<uintptr_t>(copy.data());
  for (uintptr_t& word : copy) {
    if (word - original < copy.size_bytes()) word += start - original;
  }
  // Optimized code seldom needs the frame pointer. A frame that does finds no caller here.
  const std::array<uintptr_t, 64> zeros{};
  const Backtrace known = Walk({pc, start, reinterpret_cast<uintptr_t>(&zeros[zeros.size() / 2])});
  if (known.reached_entry || known.size == 0) return known;

  // Its record is then the first that leads to the entry, other than those that its own earlier
  // calls have left behind.
  const uintptr_t stuck = FunctionAt(known.frames().back() + 1);
  const auto in_stuck = [&](uintptr_t frame) { return FunctionAt(frame + 1) == stuck; };
  int guesses = 0;
  for (size_t i = original % 16 / sizeof(uintptr_t); i + 1 < copy.size(); i += 2) {
    if (FunctionAt(copy[i + 1]) == 0) continue;
    const Backtrace guess = Walk({pc, start, reinterpret_cast<uintptr_t>(&copy[i])});
    if (guess.reached_entry && guess.size >= known.size &&
        std::ranges::none_of(guess.frames().subspan(known.size), in_stuck)) {
      return guess;
    }
    if (++guesses == kMostGuesses) break;
  }
  return known;
}

}  // namespace goro::detail
