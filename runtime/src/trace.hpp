// What the scheduler tells the tracer. While it is on, every switch goes through the scheduler
// loop, so that the direct ones need no hook.
#pragma once

#include <cstdint>

#include "machine.hpp"

namespace goro::detail {

enum class TraceEvent : uint8_t {
  kRun,      // The goroutine starts or resumes on the P.
  kPark,     // It stops, for the reason given to PrepareToPark.
  kYield,    // It stops, and stays runnable.
  kEnd,      // It has ended.
  kSpawn,    // The thread's current goroutine, if any, starts it.
  kWake,     // The thread's current goroutine, if any, wakes it.
  kSteal,    // The thread's P has stolen from the P.
  kHandOff,  // The P leaves a blocked thread, and the goroutine that it was running.
  kPreempt,  // The P leaves a thread that computes, and the goroutine that it was running.
};

extern Atomic<bool> tracing;

// Starts the trace that GORO_DEBUG asks for, and has exit complete any trace.
void InitTrace();

// Completes the file of a running trace, as the process ends. It takes no lock, and its wait is
// bounded.
void FinishTrace();

// Called inside the runtime, from the preemption handler too, and perhaps under a lock. The
// pointers are null where they do not apply, and the P also if the thread has none.
void RecordTraceEvent(Machine& caller, TraceEvent event, const Processor* processor,
                      const Goroutine* goroutine);

[[gnu::always_inline]] inline void Trace(Machine& caller, TraceEvent event,
                                         const Processor* processor, const Goroutine* goroutine) {
  if (tracing.load(kRelaxed)) [[unlikely]]
    RecordTraceEvent(caller, event, processor, goroutine);
}

// An event of the caller's own P and goroutine.
inline void Trace(Machine& caller, TraceEvent event) {
  Trace(caller, event, caller.processor, caller.current);
}

}  // namespace goro::detail
