// The one idle thread that looks for work on behalf of every idle P. See watch.hpp.
#pragma once

#include "machine.hpp"

namespace goro::detail {

// Returns when the machine is no longer the watcher. It then has a P if it found work.
void WatchForWork(Machine& machine);

}  // namespace goro::detail
