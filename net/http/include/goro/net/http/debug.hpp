// Handlers that show the running program. They reveal its internals, so nothing mounts them for
// you.
#pragma once

#include "goro/net/http/handler.hpp"

namespace goro::http {

// Replies with ReadStats() in Prometheus's text format.
void ServeMetrics(ResponseWriter& w, Request& r);

}  // namespace goro::http
