// What gdb/goro-gdb.py reads, so that it needs no debug information for goro.
#pragma once

namespace goro::detail {

// Fills in `goro_debug_layout`, a string of JSON: addresses, offsets of fields, and wait reasons.
void PublishLayout();

}  // namespace goro::detail
