// Passing a core on along with a P.
//
// With every core busy, the kernel often queues a woken thread behind one that computes, and the
// core that its waker is just leaving then idles until the next tick. So the thread is confined to
// that core for its wake-up, and lifts that before it runs anything.
#pragma once

#include "machine.hpp"

namespace goro::detail {

// Under the scheduler's lock, by a thread that has just given `processor` to a sleeping one, and is
// about to sleep itself.
void SteerToThisCore(const Processor& processor);

// By an M that has been woken.
void EndSteering(Machine& machine);

}  // namespace goro::detail
