// Reporting a goroutine that has run into its guard.
#pragma once

#include "machine.hpp"

namespace goro::detail {

void InitOverflowHandler();

// Gives the calling M a stack for signal handlers, and takes it away.
void AttachSignalStack(Machine& machine);
void DetachSignalStack(Machine& machine);

}  // namespace goro::detail
