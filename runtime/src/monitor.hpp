// The thread that takes Ps from Ms that are blocked.
#pragma once

#include "system.hpp"

namespace goro::detail {

// While any P has run lately, the monitor looks at least this often.
inline constexpr Nanos kLongestMonitorPeriod = 5 * kMillisecond;

void InitMonitor();
[[noreturn]] void RunMonitor();

// Moves the monitor's next look to `time`, and back to when it was planned. Neither wakes a thread.
// A race between them loses at worst one period.
void HurryMonitor(Nanos time);
void UnhurryMonitor();

}  // namespace goro::detail
