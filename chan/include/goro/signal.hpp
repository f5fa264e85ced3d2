// Receiving the process's signals on channels.
#pragma once

#include <csignal>
#include <vector>

#include "goro/chan.hpp"

namespace goro {

// Catches `signals`, and sends the number of each one that arrives to `channel`, and to every other
// channel that asked for it. It never waits for room, so give the channel a buffer; signals of one
// number that arrive close together may come as one. A second call adds to the channel's set. An
// empty list means every signal that is allowed.
//
// The channel is kept until StopNotify. A signal for a closed one is a fatal error. No deadlock is
// reported while any channel is registered.
//
// Throws Panic, and changes nothing, for a nil channel, a number that is no signal, SIGURG (which
// the scheduler uses), or a signal that reports a fault, such as SIGSEGV. SIGKILL and SIGSTOP are
// accepted, and never arrive.
void Notify(const SendChan<int>& channel, const std::vector<int>& signals = {});

// Undoes every Notify for `channel`, which gets nothing more once this returns. A signal that no
// channel wants any longer goes back to the handler or disposition that it had before. One that
// arrives meanwhile goes one way or the other, and is not lost.
void StopNotify(const SendChan<int>& channel);

}  // namespace goro
