// What a failure of the net module tells its caller.
//
// kDeadlineExceeded   a deadline has passed, or the system gave up waiting for the peer
// kCancelled          the handle was closed, or the context was cancelled
// kOutOfRange         ReadFull or ReadLine met the end of the stream
// kResourceExhausted  a limit was passed: a line's length, a datagram's size, open descriptors
// kInvalidArgument    a bad network or address
// kUnavailable        refused, reset, unreachable, or a broken pipe
// kNotFound           no such host, or no such socket file
// kAlreadyExists      the address is in use
//
// Messages read as Go's do: "dial tcp 127.0.0.1:1: connect: connection refused".
#pragma once

#include "absl/status/status.h"

namespace goro::net {

// The system's error number behind `status`, or 0 if there is none.
int Errno(const absl::Status& status);

}  // namespace goro::net
