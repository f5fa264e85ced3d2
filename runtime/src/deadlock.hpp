// Telling when nothing can ever run again.
#pragma once

#include "goroutine.hpp"

namespace goro::detail {

// A deadlock is reported at the second call of LookForDeadlock that finds it.
inline constexpr Nanos kDeadlockPeriod = 200 * kMillisecond;

// Both are the janitor's, which alone unmaps goroutine records.
void LookForDeadlock();
void ForgetWitness(const Goroutine& unmapped);

}  // namespace goro::detail
