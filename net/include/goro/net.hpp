// Sockets in goroutine style: every call that would block parks its goroutine instead.
#pragma once

#include "goro/net/addr.hpp"      // IWYU pragma: export
#include "goro/net/buffered.hpp"  // IWYU pragma: export
#include "goro/net/conn.hpp"      // IWYU pragma: export
#include "goro/net/dial.hpp"      // IWYU pragma: export
#include "goro/net/errors.hpp"    // IWYU pragma: export
#include "goro/net/io.hpp"        // IWYU pragma: export
#include "goro/net/listener.hpp"  // IWYU pragma: export
#include "goro/net/packet.hpp"    // IWYU pragma: export
