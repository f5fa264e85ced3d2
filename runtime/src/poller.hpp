// The netpoller as the scheduler sees it.
#pragma once

#include "machine.hpp"

namespace goro::detail {

void InitPoller();

// Whether any descriptor is being watched.
bool PollerInUse();

// Whether an event is waiting. It consumes none, and is safe in a signal handler.
bool PollerHasEvents();

// Delivers the events that are waiting, and adds whom they wake to `woken`.
void Poll(Machine& machine, WakeList& woken);

// The watcher's sleep, after it has set watcher_in_poller: until an event, InterruptPoller, or the
// time given to WakePollerBy. It returns with the watcher awake.
void SleepInPoller(Machine& machine, WakeList& woken);
void InterruptPoller();
void WakePollerBy(Nanos deadline);  // Under the scheduler's lock.

}  // namespace goro::detail
