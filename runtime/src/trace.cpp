#include "trace.hpp"

namespace goro::detail {

Atomic<bool> tracing{false};

void FinishTrace() {}

void RecordTraceEvent(Machine&, TraceEvent, const Processor*, const Goroutine*) {}

}  // namespace goro::detail
