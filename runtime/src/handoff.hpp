// Parting a P from a thread that cannot go on with it, and getting one back.
#pragma once

#include "machine.hpp"

namespace goro::detail {

// Who gets a P first when both its own goroutines and a suspended thread want it.
enum class Precedence : uint8_t { kOwnWork, kSuspended };

// Passes on a running P that its thread no longer holds: to whoever has a use for it, or else to
// the idle list. `caller` is inside the runtime, and holds no lock.
void PassOn(Machine& caller, Processor& processor, Precedence precedence);

// Passes on the machine's own P, if it has one.
void HandOff(Machine& machine);

// Waits, on its own thread, until the machine has a P, or the monitor lets it run without one.
void AwaitProcessor(Machine& machine);

}  // namespace goro::detail
