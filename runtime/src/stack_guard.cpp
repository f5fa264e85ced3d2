// From Linux 6.13 a guard is a mark in the page table, and every stack has one. Before that it is a
// PROT_NONE range, which costs two of the process's 65,530 mappings. There the first stacks keep
// theirs, and the rest share a bounded set: before such a goroutine resumes, it takes the guard of
// a parked one. The victim is random, since any fixed order is the worst one for some ring.
#include "stack_guard.hpp"

#include <unistd.h>

#include <array>
#include <random>

#include "goro/panic.hpp"
#include "settings.hpp"

namespace goro::detail {
namespace {

using State = Stack::Guard;

constexpr int kMadviseGuardInstall = 102;
constexpr int kMostPermanent = 12'000;
constexpr size_t kUsualLoans = 4'000;  // Exceeded only when nearly that many are running.

bool kernel_marks_guards = false;  // Set once.
Atomic<int> permanent{0};

std::mutex loan_lock;
std::array<Stack*, UINT16_MAX> loans;  // Under loan_lock: the stacks that are kLent or kPinned.
size_t loan_count = 0;                 // Under loan_lock.

void Protect(const Stack& stack, int access) {
  if (mprotect(stack.guard_start(), kGuardSize, access) != 0) {
    FatalSystemError("out of memory: cannot guard a stack (see vm.max_map_count)");
  }
}

// Returns a free place in `loans`.
size_t MakeRoom() {
  static std::minstd_rand random;  // Under loan_lock, and no secret.
  for (int tries = 0; loan_count >= kUsualLoans && tries < 32; ++tries) {
    const size_t place = random() % loan_count;
    State seen = State::kLent;
    if (loans[place]->guard.compare_exchange_strong(seen, State::kBare, kAcquire)) {
      Protect(*loans[place], PROT_READ | PROT_WRITE);
      return place;
    }
  }
  if (loan_count == loans.size()) Fatal("out of memory: too many running stacks to guard");
  return loan_count++;
}

}  // namespace

void InitGuards() {
  if (GetSettings().mprotect_guards) return;
  // Emulators accept advice that they do not know, so see that the kernel really refuses the page.
  auto* probe = static_cast<char*>(MapMemory(kGuardSize, "a stack guard"));
  kernel_marks_guards = madvise(probe, kGuardSize, kMadviseGuardInstall) == 0 &&
                        access(probe, F_OK) != 0 && errno == EFAULT;
  munmap(probe, kGuardSize);
}

void InstallGuard(Stack& stack) {
  const KeepErrno keep;
  // Marking fails on locked memory, as after mlockall.
  if (kernel_marks_guards && madvise(stack.guard_start(), kGuardSize, kMadviseGuardInstall) == 0) {
    stack.guard.store(State::kMarked, kRelaxed);
  } else if (permanent.load(kRelaxed) < kMostPermanent) {
    permanent.fetch_add(1, kRelaxed);
    Protect(stack, PROT_NONE);
    stack.guard.store(State::kProtected, kRelaxed);
  } else {
    stack.guard.store(State::kBare, kRelaxed);
  }
}

void PinGuard(Stack& stack) {
  State seen = State::kLent;
  if (stack.guard.compare_exchange_strong(seen, State::kPinned, kRelaxed)) return;
  const std::lock_guard hold(loan_lock);
  const size_t place = MakeRoom();
  Protect(stack, PROT_NONE);
  loans[place] = &stack;
  stack.loan = static_cast<uint16_t>(place);
  stack.guard.store(State::kPinned, kRelaxed);
}

// Pairs with the acquire in MakeRoom: the goroutine has left the stack.
void UnpinGuard(Stack& stack) { stack.guard.store(State::kLent, kRelease); }

void ForgetGuard(Stack& stack) {
  if (stack.guard.load(kRelaxed) == State::kProtected) permanent.fetch_sub(1, kRelaxed);
  if (!stack.shares_guard()) return;
  const std::lock_guard hold(loan_lock);
  if (stack.guard.load(kRelaxed) != State::kLent) return;
  Stack* last = loans[--loan_count];
  loans[stack.loan] = last;
  last->loan = stack.loan;
}

}  // namespace goro::detail
