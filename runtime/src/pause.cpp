#include "pause.hpp"

#include <climits>

namespace goro::detail {
namespace {

constexpr Nanos kPollPeriod = 50 * kMicrosecond;

// A futex. It is sequentially consistent with Machine::state and Machine::view: a thread is seen
// to be busy or out of view, or it sees this.
Atomic<uint32_t> paused{0};
Atomic<bool> inspecting{false};

bool MayResumeGoroutines(const Machine& machine) {
  return machine.state.load() == Machine::State::kBusy && machine.view.load() == nullptr &&
         machine.lease.inside();
}

}  // namespace

InView::~InView() {
  while (true) {
    machine_.view.store(nullptr);
    if (paused.load() == 0) return;
    machine_.view.store(&registers_);
    FutexWait(paused, 1);
  }
}

void HonourPause(Machine& machine) {
  if (machine.lease.Has(Lease::kStop)) {
    machine.lease.Clear(Lease::kStop);
    FullFence();  // Whoever raised it had first stored its reason.
  }
  if (paused.load() != 0) const InView until_it_ends(machine);
}

InspectionLock::InspectionLock(Machine* self, Nanos deadline) {
  while (inspecting.exchange(true, kAcquire) && ReadClock() < deadline) {
    if (self != nullptr) {
      const InView view(*self);
      SleepThread(kPollPeriod);
    } else {
      SleepThread(kPollPeriod);
    }
  }
}

InspectionLock::~InspectionLock() { inspecting.store(false, kRelease); }

bool BeginPause(const Machine* self, Nanos deadline) {
  paused.store(1);
  FullFence();
  for (Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
    if (m != self) m->lease.Raise(Lease::kStop);
  }
  HeavyFence();  // Pairs with Lease::Enter.
  for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
    while (m != self && MayResumeGoroutines(*m)) {
      if (ReadClock() > deadline) return false;
      SleepThread(kPollPeriod);
    }
  }
  FullFence();  // Pairs with Lease::Leave.
  return true;
}

void EndPause() {
  paused.store(0);
  FutexWake(paused, INT_MAX);
}

}  // namespace goro::detail
