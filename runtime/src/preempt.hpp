// Preemption that is safe for C++: the goroutine keeps its thread, and the thread gives up its P.
//
// Switching stacks at an arbitrary instruction would break malloc, thread-locals and locks. Here
// the signal handler only passes the P to another thread, and sleeps until it is given one again.
//
// The signal comes from a timer on the thread's CPU clock, never from tgkill. The kernel raises it
// at a tick, on the way back to user mode, so it cannot make a system call fail with EINTR.
#pragma once

#include "machine.hpp"

namespace goro::detail {

void InitPreemption();

// Starts and stops the calling M's ticks. Where they cannot be had, the monitor stands in.
void StartTicks(Machine& machine);
void StopTicks(Machine& machine);

// Lets waiting work have the machine's P, and returns with a P. Inside the runtime.
void Preempt(Machine& machine);

// Answers Lease::kPreempt.
void PreemptIfSpent(Machine& machine);

}  // namespace goro::detail
