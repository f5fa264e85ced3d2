// What becomes of a P and of a thread that have run out of work.
#pragma once

#include "machine.hpp"

namespace goro::detail {

// Gives up the machine's P, whose queue is empty, unless the global queue has work.
void GoIdle(Machine& machine);

// Leaves the P's goroutines to the other Ps that are running, if there still are any, and gives it
// up. Returns whether it did.
bool Retreat(Machine& machine);

// Returns true once the machine has a P: it watches for work, or else sleeps as a spare. Returns
// false if the thread is surplus, and has been counted out.
bool WaitForWork(Machine& machine);

}  // namespace goro::detail
