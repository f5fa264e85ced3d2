// What a P attends to every so often, so that direct switches starve nothing.
#pragma once

#include "machine.hpp"

namespace goro::detail {

// Ends a slice that has lasted, and queues the work that timers, sockets and other threads have
// for the machine's P.
void Housekeep(Machine& machine);

// Gives the P up if it is retiring, if it only gets in the others' way, or if it is a suspended
// thread's turn. Returns whether it did.
bool GiveWay(Machine& machine);

// Whether Housekeep would find work. It is safe in a signal handler, and for any P.
bool HasOutsideWork(const Processor& processor, Nanos now);

}  // namespace goro::detail
