// Datagram sockets.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "goro/net/addr.hpp"
#include "goro/net/conn.hpp"
#include "goro/net/handle.hpp"
#include "goro/net/listener.hpp"
#include "goro/time.hpp"

namespace goro::net {

struct Datagram {
  size_t size = 0;  // How much was stored.
  Addr from{};
  bool truncated = false;  // It was longer than the buffer, and the rest is lost.
};

// To PacketConn what ConnImpl is to Conn.
class PacketConnImpl : public goro::detail::RefCounted {
 public:
  virtual absl::StatusOr<Datagram> ReadFrom(std::span<char> buffer) = 0;
  virtual absl::Status WriteTo(std::string_view data, const Addr& to) = 0;
  virtual absl::Status Close() = 0;
  virtual Addr LocalAddr() = 0;
  virtual absl::Status SetReadDeadline(TimePoint deadline) = 0;
  virtual absl::Status SetWriteDeadline(TimePoint deadline) = 0;

  // Optional: it fails with kUnimplemented.
  virtual absl::Status Control(ControlFunction function);
};

// A handle to a datagram socket, which many goroutines may use at once. It closes on Close or with
// its last handle.
class PacketConn : public Handle<PacketConn, PacketConnImpl> {
 public:
  PacketConn() = default;
  PacketConn(std::nullptr_t) {}  // NOLINT(*-explicit-*)

  // Parks until a datagram arrives. It may be empty.
  absl::StatusOr<Datagram> ReadFrom(std::span<char> buffer) const {
    return impl().ReadFrom(buffer);
  }

  // Sends one datagram, parking while the socket's buffer is full. One that is too long fails with
  // kResourceExhausted.
  absl::Status WriteTo(std::string_view data, const Addr& to) const {
    return impl().WriteTo(data, to);
  }

  // The rest is as Conn's.
  absl::Status Close() const { return PacketConn(*this).impl().Close(); }
  [[nodiscard]] Addr LocalAddr() const { return impl().LocalAddr(); }
  absl::Status SetDeadline(TimePoint deadline) const {
    absl::Status status = SetReadDeadline(deadline);
    return status.ok() ? SetWriteDeadline(deadline) : status;
  }
  absl::Status SetReadDeadline(TimePoint when) const { return impl().SetReadDeadline(when); }
  absl::Status SetWriteDeadline(TimePoint when) const { return impl().SetWriteDeadline(when); }
  absl::Status SetReadBuffer(int bytes) const;
  absl::Status SetWriteBuffer(int bytes) const;
  absl::Status Control(ControlFunction function) const { return impl().Control(function); }
};

// Binds a socket on "udp", "udp4", "udp6" or "unixgram". Addresses are as Listen's.
absl::StatusOr<PacketConn> ListenPacket(std::string_view network, std::string_view address,
                                        const ListenOptions& options = {});

}  // namespace goro::net

template <>
struct std::hash<goro::net::PacketConn> {
  size_t operator()(const goro::net::PacketConn& conn) const { return conn.Hash(); }
};
