// Holding goroutines still while their stacks are read.
//
// Only a thread inside the runtime resumes a goroutine. A pause raises Lease::kStop everywhere and
// issues a heavy fence, so a thread that is outside stops at its next entry or tick. Once no busy
// thread is inside, other than stopped, every parked stack stays as it is.
//
// Rejected: emptying one goroutine's SavedContext to hold it. Take is a load and then a store, and
// making it an exchange would double the cost of a switch.
#pragma once

#include "frames.hpp"
#include "machine.hpp"

namespace goro::detail {

// Around a thread's wait inside the runtime: its stack may be unwound from Machine::view. If a
// pause has begun meanwhile, the destructor waits for its end.
class InView {
 public:
  [[gnu::always_inline]] explicit InView(Machine& machine) : machine_(machine) {
    goro_capture_registers(&registers_);
    machine.view.store(&registers_, kRelease);  // Pairs with the loads of Pause's users.
  }
  InView(const InView&) = delete;
  InView& operator=(const InView&) = delete;
  ~InView();

 private:
  Machine& machine_;
  Registers registers_;
};

// Answers Lease::kStop: lowers it, and waits for the end of any pause. An M is marked busy first.
void HonourPause(Machine& machine);

// Its holder may pause, or else unmap goroutine records. Take it inside the runtime.
class InspectionLock {
 public:
  // `self` honours others' pauses meanwhile. A fatal error passes null, and a deadline after which
  // it goes on without the lock.
  explicit InspectionLock(Machine* self, Nanos deadline = kNever);
  InspectionLock(const InspectionLock&) = delete;
  InspectionLock& operator=(const InspectionLock&) = delete;
  ~InspectionLock();
};

// Begins a pause of all but `self`, under the InspectionLock. Returns false if some thread was
// still inside the runtime at `deadline`: it may want a lock that a stopped one holds. Until
// EndPause, which must follow either way, take no lock and do not call malloc.
bool BeginPause(const Machine* self, Nanos deadline);
void EndPause();

}  // namespace goro::detail
