// What an M does between goroutines.
#pragma once

#include "machine.hpp"

namespace goro::detail {

// Runs goroutines, inside the runtime and on the thread's own stack, until the thread should end.
void RunSchedulerLoop(Machine& machine);

}  // namespace goro::detail
