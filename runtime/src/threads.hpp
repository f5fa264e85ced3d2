// Starting the runtime's threads.
#pragma once

namespace goro::detail {

// Starts the monitor, the janitor, and the starter, which starts Ms as they are needed. Those have
// the signal mask of the caller, with the runtime's own signals unblocked.
void StartThreads();

}  // namespace goro::detail
