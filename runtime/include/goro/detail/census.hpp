// Counting goroutines by state, for tests that wait for one.
#pragma once

#include <cstdint>

namespace goro::detail {

// The goroutines other than the caller that are running or runnable. If it returns 0, there was an
// instant during the call at which all were parked, and what they did before parking is visible.
int64_t CountOthersRunnable();

}  // namespace goro::detail
