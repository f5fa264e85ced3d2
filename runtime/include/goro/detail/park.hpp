// Entering the runtime, and the one park/wake primitive under every wait.
//
// To wait: enter, call PrepareToPark, publish the goroutine that it returns under some lock,
// unlock, and Park. Exactly one Wake must follow each PrepareToPark. It may come before Park:
// whoever is to run the goroutine then waits for its registers to be saved. So no lock is held
// across a switch. Section wraps all of that for the usual case.
#pragma once

#include "goro/detail/race.hpp"
#include "goro/detail/thread.hpp"
#include "goro/detail/wait_reason.hpp"
#include "goro/errno.hpp"

namespace goro::detail {

// What a switch hands to the goroutine that it resumes: the context of the one that was left, and
// the slot in which that belongs. It is returned in the same two registers as Boost's transfer_t,
// but compilers make tail calls only for a scalar.
__extension__ using Transfer = unsigned __int128;

inline Transfer MakeTransfer(void* context, void* slot) {
  return reinterpret_cast<uintptr_t>(context) | Transfer{reinterpret_cast<uintptr_t>(slot)} << 64;
}

// The out-of-line parts of Entry.
GORO_SANITIZER_TAG [[gnu::cold]] Thread* AdoptThread() noexcept;
[[gnu::cold]] Thread* Attend(Thread& thread) noexcept;
Transfer Suspend(Thread& thread);

// Publishes the goroutine that was left. Pairs with the acquire load in SavedContext::Take.
[[gnu::always_inline]] inline void FinishSwitch(Transfer transfer) {
  reinterpret_cast<Atomic<void*>*>(static_cast<uintptr_t>(transfer >> 64))
      ->store(reinterpret_cast<void*>(static_cast<uintptr_t>(transfer)), kRelease);
}

// The two halves of Entry, for the few places where they are not one scope.
[[gnu::always_inline]] inline Thread* EnterRuntime() {
  Thread* thread = CurrentThread();
  if (thread == nullptr) [[unlikely]]
    thread = AdoptThread();
  race::Hide();
  if (thread->lease.Enter()) [[unlikely]]
    thread = Attend(*thread);
  return thread;
}
[[gnu::always_inline]] inline void LeaveRuntime(Thread& thread) {
  thread.lease.Leave();
  race::Unhide();
}

// Keeps the calling thread inside the runtime for a scope. There it is not preempted and keeps its
// P, if it has one. A function that takes a Thread& must be called inside.
//
// Entries do not nest. Inside, call nothing public, run no user's code, and do not allocate, free
// or throw: a preempted thread may hold malloc's lock, and be waiting for this P.
class Entry {
 public:
  [[gnu::always_inline]] Entry() : thread_(EnterRuntime()) {}
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  [[gnu::always_inline]] ~Entry() { LeaveRuntime(*thread_); }

  // It may be another one after Park.
  [[nodiscard]] Thread& thread() const { return *thread_; }

  // Returns once the caller has been woken. Everything that its waker did before Wake is visible.
  [[gnu::always_inline]] void Park() { Switch(Suspend(*thread_)); }

  // This is inline, and Suspend ends in a jump, so that no return is mispredicted after a switch.
  [[gnu::always_inline]] void Switch(Transfer transfer) {
    FinishSwitch(transfer);
    thread_ = CurrentThread();
    if constexpr (kThreadSanitizer) race::Resumed(*thread_->current);
  }

 private:
  Thread* thread_;
};

// Commits the caller to Park, and returns what to pass to Wake.
Goroutine* PrepareToPark(Thread& thread, WaitReason reason);

// Makes `goroutine` runnable, ahead of the others on this P. Hold no lock by bias.
void Wake(Thread& thread, Goroutine* goroutine);

// Goroutines to wake together, once a lock has been released.
class WakeList {
 public:
  void Add(Goroutine* goroutine);
  [[nodiscard]] bool empty() const { return head_ == nullptr; }

  // Wakes them in the order of Add, and leaves the list empty. Hold no lock by bias.
  void WakeAll(Thread& thread) {
    if (!empty()) WakeEach(thread);
  }

 private:
  void WakeEach(Thread& thread);

  Goroutine* head_ = nullptr;
  Goroutine* tail_ = nullptr;
};

// Whether Gosched would let another goroutine run, cheaply. Call it outside the runtime.
bool OthersRunnable();

// Parks for good, as an operation on a nil channel does.
[[noreturn]] void ParkForever(WaitReason reason);

// An Entry that holds one lock: the way that a primitive reads or changes its state. The Unlock
// calls touch nothing that the lock guards after releasing it, so a woken goroutine may destroy it.
class Section {
 public:
  // To ThreadSanitizer, the sections of one lock order their callers. This selects the constructor
  // for a primitive that promises less, and states its own edges.
  struct Unordered {};

  [[gnu::always_inline]] explicit Section(BiasedLock& lock) : Section(lock, Unordered{}) {
    race::Acquire(&lock);
    race::Release(&lock);
  }
  [[gnu::always_inline]] Section(BiasedLock& lock, Unordered /*unused*/)
      : guard_(entry_.thread().bias, lock) {}
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  // If it were ever called out of line, every Section would have to live in memory.
  [[gnu::always_inline]] ~Section() {}  // NOLINT(modernize-use-equals-default)

  [[nodiscard]] Thread& thread() const { return entry_.thread(); }

  // The caller, for a waiter that UnlockAndPark will follow.
  [[nodiscard]] Goroutine* self() const { return entry_.thread().current; }

  [[gnu::always_inline]] void Unlock() { guard_.Unlock(); }

  // Returns with the lock released.
  [[gnu::always_inline]] void UnlockAndPark(WaitReason reason) {
    PrepareToPark(thread(), reason);
    Unlock();
    entry_.Park();
  }

  // `goroutine` may be null.
  [[gnu::always_inline]] void UnlockAndWake(Goroutine* goroutine) {
    Unlock();
    if (goroutine != nullptr) Wake(thread(), goroutine);
  }
  [[gnu::always_inline]] void UnlockAndWake(WakeList& woken) {
    Unlock();
    woken.WakeAll(thread());
  }

 private:
  Entry entry_;
  Guard guard_;
};

// While one exists, something outside the runtime (a signal, an Asio operation) may yet wake a
// goroutine, so no deadlock is reported.
class OutsideWaker {
 public:
  OutsideWaker();
  OutsideWaker(const OutsideWaker&) = delete;
  OutsideWaker& operator=(const OutsideWaker&) = delete;
  ~OutsideWaker();
};

}  // namespace goro::detail
