// Seeing inside a running program: goroutine dumps and execution traces.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace goro {

// Describes every goroutine, and every plain thread that waits in goro: its id and name, what it
// waits for and how long it has, its stack, and where it was started. The caller comes first.
// Those with the same state, stack and creator share one entry. The text is for people to read.
//
// Any goroutine or thread may call it. Goroutines are paused while their stacks are read, and no
// system call is interrupted.
[[nodiscard]] std::string DumpGoroutines();

// Starts writing what the scheduler does to `path`, as the Chrome trace JSON that Perfetto opens.
// The file is complete after StopTrace, and also after exit or a fatal error. Memory use is fixed:
// a program that makes events faster than they can be written is slowed down.
// Returns kFailedPrecondition if a trace is running, or else any error in creating the file.
absl::Status StartTrace(const std::string& path);

// Ends the trace, also one that GORO_DEBUG started, and returns once its file is complete.
// Returns kFailedPrecondition if none is running, or else the first error in writing it.
absl::Status StopTrace();

}  // namespace goro
