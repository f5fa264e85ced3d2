// Accepting connections.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "goro/net/addr.hpp"
#include "goro/net/conn.hpp"
#include "goro/net/handle.hpp"
#include "goro/time.hpp"

namespace goro::net {

// To Listener what ConnImpl is to Conn.
class ListenerImpl : public goro::detail::RefCounted {
 public:
  virtual absl::StatusOr<Conn> Accept() = 0;
  virtual absl::Status Close() = 0;
  virtual net::Addr Addr() = 0;

  // Optional: both fail with kUnimplemented.
  virtual absl::Status SetDeadline(TimePoint deadline);
  virtual absl::Status Control(ControlFunction function);
};

// A handle to a listening socket, which many goroutines may use at once. It closes on Close or with
// its last handle.
class Listener : public Handle<Listener, ListenerImpl> {
 public:
  Listener() = default;
  Listener(std::nullptr_t) {}  // NOLINT(*-explicit-*)

  // Parks until a client has connected. Unlike Go's, it does not fail while the process is out of
  // descriptors: it says so on stderr, waits and tries again. So a server may end at any error.
  absl::StatusOr<Conn> Accept() const { return impl().Accept(); }

  // Parked and later calls fail with kCancelled. Accepted connections stay open. The file of a Unix
  // socket is removed.
  absl::Status Close() const { return Listener(*this).impl().Close(); }

  // With the port that the system chose, if it was asked for port 0.
  [[nodiscard]] net::Addr Addr() const { return impl().Addr(); }

  // As Conn's.
  absl::Status SetDeadline(TimePoint deadline) const { return impl().SetDeadline(deadline); }
  absl::Status Control(ControlFunction function) const { return impl().Control(function); }
};

struct ListenOptions {
  // Lets sockets of the same user share the port. The kernel spreads the load among them.
  bool reuse_port = false;
  // How many connections may wait for Accept, or 0 for the system's limit.
  int backlog = 0;
  // Called with the descriptor before it is bound, to set any other option.
  std::function<absl::Status(int fd)> control{};
};

// Listens on "tcp", "tcp4", "tcp6" or "unix". With no host, as in ":8080", or a wildcard one, "tcp"
// listens on every address of both families. A name stands for its first IPv4 address if it has
// one.
absl::StatusOr<Listener> Listen(std::string_view network, std::string_view address,
                                const ListenOptions& options = {});

// Takes over a listening socket, such as one inherited from systemd, even if it fails.
absl::StatusOr<Listener> ListenerFromFd(int fd);

}  // namespace goro::net

template <>
struct std::hash<goro::net::Listener> {
  size_t operator()(const goro::net::Listener& listener) const { return listener.Hash(); }
};
