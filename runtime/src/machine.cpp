#include "machine.hpp"

#include <cxxabi.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>

#include "exit.hpp"
#include "goro/panic.hpp"
#include "pause.hpp"
#include "start.hpp"
#include "steer.hpp"

namespace goro::detail {

extern "C" {
// Assembly names it, which a link-time optimizer does not see.
[[gnu::used, gnu::tls_model("initial-exec")]] constinit thread_local Thread* goro_current_thread =
    nullptr;
}

Atomic<Machine*> first_machine{nullptr};  // Written under registry_lock, with a release.

namespace {

std::mutex registry_lock;
IntrusiveList<Machine> unused_machines;  // Under registry_lock.

Machine& TakeRecord() {
  const std::lock_guard hold(registry_lock);
  if (Machine* machine = unused_machines.PopFront()) return *machine;
  Machine* newest = first_machine.load(kRelaxed);
  auto* machine = new Machine(newest != nullptr ? newest->id + 1 : 1);
  machine->next_made = newest;
  machine->random_state ^= static_cast<uint64_t>(ReadClock()) << 20;
  if (!asymmetric_fences) machine->lease.Raise(Lease::kFenced);
  first_machine.store(machine, kRelease);
  return *machine;
}

// A key's destructor runs after those of thread_locals, which may still call goro.
pthread_key_t PlainThreadKey() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    errno = pthread_key_create(&made, [](void* record) {
      Machine& machine = *static_cast<Machine*>(record);
      DestroyLocals(machine.own);
      DetachMachine(machine);
    });
    if (errno != 0) FatalSystemError("pthread_key_create");
    return made;
  }();
  return key;
}

}  // namespace

Machine* FirstMachine() { return first_machine.load(kAcquire); }

Machine& AttachMachine(Machine::State state) {
  // Our own threads stay hidden, and twice over, so that they pass on no edge between goroutines.
  const race::Hidden hidden;
  if (state != Machine::State::kPlain) {
    race::Hide();
    race::Hide();
  }
  Machine& machine = TakeRecord();
  machine.exceptions = reinterpret_cast<ExceptionState*>(abi::__cxa_get_globals());
  machine.errno_address = &errno;
  machine.current = &machine.own;
  machine.own.traits = 0;
  machine.must_exit = false;
  machine.tid.store(gettid(), kRelaxed);
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  machine.cpu_clock.store(clock, kRelaxed);
  machine.state.store(state, kRelaxed);
  goro_current_thread = &machine;
  if constexpr (kSanitized) {
    if (state != Machine::State::kPlain) AttachThreadFiber(machine);
  }
  return machine;
}

void DetachMachine(Machine& machine) {
  const race::Hidden hidden;
  if (!machine.plain()) {
    race::Unhide();
    race::Unhide();
    // Its thread-locals' destructors free what its goroutines used, as OpenSSL's do. This pairs
    // with the release in SwitchFiber.
    race::Acquire(&machine.ended_fiber);
  }
  goro_current_thread = nullptr;
  machine.own.wait_reason.store(WaitReason::kDead, kRelaxed);
  machine.state.store(Machine::State::kUnused, kRelaxed);
  const std::lock_guard hold(registry_lock);
  unused_machines.PushFront(&machine);
}

void ActAsPlainThread(Machine& machine) {
  machine.state.store(Machine::State::kPlain, kRelaxed);
  machine.current = &machine.own;
  machine.own.traits = Goroutine::kOwnsThread;
  machine.own.machine = &machine;
  machine.bubble = nullptr;
  machine.lease.Clear(Lease::kObserved);
  machine.own.wait_reason.store(WaitReason::kRunnable, kRelaxed);
}

Thread* AdoptThread() noexcept {
  const KeepErrno keep;
  StartRuntime();
  const race::Hidden hidden;
  Machine& machine = AttachMachine(Machine::State::kPlain);
  ActAsPlainThread(machine);
  pthread_setspecific(PlainThreadKey(), &machine);
  return &machine;
}

void Rest(Machine& machine) {
  machine.state.store(Machine::State::kResting, kRelaxed);
  {
    const InView view(machine);
    machine.note.Wait();
    EndSteering(machine);
  }
  ResumeUnlessExiting(machine);
}

}  // namespace goro::detail
