// HTTP/1.1: a server, a router and a client. Link with goro::http.
#pragma once

// IWYU pragma: begin_exports
#include "goro/goro.hpp"
#include "goro/net.hpp"
#include "goro/net/http/body.hpp"
#include "goro/net/http/client.hpp"
#include "goro/net/http/debug.hpp"
#include "goro/net/http/fields.hpp"
#include "goro/net/http/handler.hpp"
#include "goro/net/http/mux.hpp"
#include "goro/net/http/request.hpp"
#include "goro/net/http/server.hpp"
#include "goro/net/http/status.hpp"
#include "goro/net/http/url.hpp"
// IWYU pragma: end_exports
