// Telling when nothing can ever run again.
#pragma once

#include "goroutine.hpp"

namespace goro::detail {

// A deadlock is reported at the second call of LookForDeadlock that finds it.
inline constexpr Nanos kDeadlockPeriod = 200 * kMillisecond;

// Whether it is runnable, or waits for something outside the process.
bool MayYetRun(const Goroutine& goroutine);

// Whether there is no OutsideWaker, and no thread that has never called goro.
bool OnlyOursCanWake();

// Both are the janitor's, which alone unmaps goroutine records.
void LookForDeadlock();
void ForgetWitness(const Goroutine& unmapped);

}  // namespace goro::detail
