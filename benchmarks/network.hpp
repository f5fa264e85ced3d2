// What the workloads on sockets, TLS and HTTP share.
#pragma once

#include <cstdint>
#include <functional>
#include <goro/net.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

#include "workload.hpp"

namespace bench {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

// A failure ends the program, as it does the Go twin.
inline void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}
template <class T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

inline goro::net::Listener ListenOnLoopback() {
  return Must(goro::net::Listen("tcp", "127.0.0.1:0"));
}

inline goro::net::Conn Dial(const goro::net::Listener& listener) {
  return Must(goro::net::Dial("tcp", listener.Addr().String()));
}

// Reads to the end, and returns how much came.
int64_t Discard(goro::net::Reader auto&& from, std::span<char> buffer) {
  int64_t total = 0;
  while (const size_t count = Must(from.Read(buffer))) total += static_cast<int64_t>(count);
  return total;
}

struct EchoLoad {
  int clients;
  int dials;  // By each client.
  int trips;  // On each connection.
  size_t size;
};

// Runs clients and server in one process; an operation is one round trip.
Result Echo(const EchoLoad& load, const goro::net::Listener& listener,
            const std::function<goro::net::Conn(const goro::net::Listener&)>& dial);

}  // namespace bench
