// The thread that takes Ps from Ms that are blocked.
#pragma once

#include "system.hpp"

namespace goro::detail {

// While any P has run lately, the monitor looks at least this often.
inline constexpr Nanos kLongestMonitorPeriod = 5 * kMillisecond;

[[noreturn]] void RunMonitor();

}  // namespace goro::detail
