// What every kind of socket shares: creation, options, and describing its failures.
#pragma once

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "descriptor.hpp"
#include "goro/net/addr.hpp"
#include "goro/net/listener.hpp"
#include "network.hpp"

namespace goro::detail {

absl::Status SetOption(int fd, int level, int name, int value);

// Both the idle time before the first probe and the time between probes.
absl::Status SetKeepAliveSeconds(int fd, int seconds);

// Sets Go's defaults for `network`. An accepted socket inherits them from its listener.
// A sandbox may lack one of them, and the socket works without.
void SetDefaultOptions(int fd, const Network& network);

// A new non-blocking socket with those defaults.
absl::StatusOr<OwnedFd> NewSocket(const Network& network, int family);

// An open descriptor, with what its errors should say of it.
struct Socket {
  // Watches `fd`, which has been bound or has begun to connect.
  static absl::StatusOr<Socket> Open(OwnedFd fd, const Network& network, net::Addr remote = {});
  // The same for a descriptor of the user's, in any state.
  static absl::StatusOr<Socket> Adopt(int fd);
  // What Listen and ListenPacket do for a network of `type`.
  static absl::StatusOr<Socket> Listen(int type, std::string_view network, std::string_view address,
                                       const net::ListenOptions& options);

  // "OPERATION tcp LOCAL->REMOTE: CALL: ...", for an error as IoResult has it.
  [[gnu::cold]] [[nodiscard]] absl::Status Error(std::string_view operation, std::string_view call,
                                                 int error) const;

  // As Conn's. Control describes the failures of `function` as those of `operation`.
  [[nodiscard]] absl::Status Close() const;
  [[nodiscard]] absl::Status SetDeadline(Direction& side, TimePoint deadline) const;
  [[nodiscard]] absl::Status Control(net::ControlFunction function,
                                     std::string_view operation = "set") const;

  Descriptor::Ptr descriptor;
  Network network;
  net::Addr local;
  net::Addr remote;
};

}  // namespace goro::detail
