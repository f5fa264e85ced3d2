// The scheduler's state in figures.
#pragma once

namespace goro::detail {

// Writes the line of GORO_DEBUG=schedtrace. Call it inside the runtime.
void PrintSchedulerTrace();

}  // namespace goro::detail
