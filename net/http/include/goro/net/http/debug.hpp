// Handlers that show the running program. They reveal its internals, so nothing mounts them for
// you.
#pragma once

#include "goro/net/http/handler.hpp"

namespace goro::http {

// Replies with DumpGoroutines() as plain text, which pauses the program while it is taken.
void ServeGoroutines(ResponseWriter& w, Request& r);

// Replies with ReadStats() in Prometheus's text format.
void ServeMetrics(ResponseWriter& w, Request& r);

}  // namespace goro::http
