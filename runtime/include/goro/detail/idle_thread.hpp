// How a plain thread of goro's own, which waits outside the runtime, allows a deadlock report.
#pragma once

#include "goro/time.hpp"

namespace goro::detail {

// States that the calling thread has done nothing since `start`, and will do nothing until another
// thread gives it work. Repeat it several times a second for as long as that holds.
void ReportThreadIdle(TimePoint start);

}  // namespace goro::detail
