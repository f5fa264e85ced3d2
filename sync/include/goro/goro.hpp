// Goroutines, channels, select, timers, locks and contexts: everything but the network.
#pragma once

// IWYU pragma: begin_exports
#include "goro/chan.hpp"
#include "goro/cond.hpp"
#include "goro/context.hpp"
#include "goro/debug.hpp"
#include "goro/err_group.hpp"
#include "goro/errno.hpp"
#include "goro/go.hpp"
#include "goro/local.hpp"
#include "goro/mutex.hpp"
#include "goro/once.hpp"
#include "goro/panic.hpp"
#include "goro/runtime.hpp"
#include "goro/select.hpp"
#include "goro/selector.hpp"
#include "goro/semaphore.hpp"
#include "goro/signal.hpp"
#include "goro/single_flight.hpp"
#include "goro/time.hpp"
#include "goro/timer.hpp"
#include "goro/wait_group.hpp"
// IWYU pragma: end_exports
