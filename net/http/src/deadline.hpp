// Turning the options' timeouts into deadlines.
#pragma once

#include <string_view>
#include <utility>

#include "goro/net.hpp"
#include "goro/time.hpp"

namespace goro::http::detail {

// A timeout that is not positive gives TimePoint{}, which is no deadline.
inline TimePoint DeadlineIn(goro::detail::Duration timeout) {
  return timeout.positive() ? timeout.After(Now()) : TimePoint{};
}

// These fail only on a closed connection, and then so does the call that follows.
inline void LimitReads(const net::Conn& conn, TimePoint deadline) {
  conn.SetReadDeadline(deadline).IgnoreError();
}
inline void LimitWrites(const net::Conn& conn, TimePoint deadline) {
  conn.SetWriteDeadline(deadline).IgnoreError();
}

// Writes `framing` and then `data`, which may be large. Each slice of that gets a new deadline from
// `next_deadline`, so that only a peer which has stopped reading fails it.
template <class F>
absl::Status WriteSliced(const net::Conn& conn, std::string_view framing, std::string_view data,
                         const F& next_deadline) {
  constexpr size_t kSlice = size_t{256} << 10;
  if (data.empty()) std::swap(framing, data);
  while (!data.empty()) {
    const std::string_view slice = data.substr(0, kSlice);
    data.remove_prefix(slice.size());
    LimitWrites(conn, next_deadline());
    absl::Status status = framing.empty() ? conn.Write(slice) : conn.WriteBuffers({framing, slice});
    if (!status.ok()) return status;
    framing = {};
  }
  return absl::OkStatus();
}

}  // namespace goro::http::detail
