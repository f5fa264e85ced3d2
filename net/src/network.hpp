// What the `network` and `address` arguments of Dial and Listen mean.
#pragma once

#include <sys/socket.h>

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "goro/context.hpp"
#include "goro/net/addr.hpp"

namespace goro::detail {

struct Network {
  std::string_view name;  // Of a literal.
  int family;             // AF_UNSPEC for either kind of IP.
  int type;               // SOCK_STREAM, SOCK_DGRAM, or 0 for a descriptor that is no socket.

  [[nodiscard]] bool is_tcp() const { return type == SOCK_STREAM && family != AF_UNIX; }
};

absl::StatusOr<Network> ParseNetwork(std::string_view name);

// The value of an option at SOL_SOCKET, or 0.
int IntOption(int fd, int name);

// The network of a descriptor that somebody else has made.
Network NetworkOf(int fd);

// Every address that `address` stands for on `network`, best first: at least one. No host gives the
// wildcard address.
absl::StatusOr<std::vector<net::Addr>> Resolve(const Context& ctx, const Network& network,
                                               std::string_view address);

// The one to use where only one can be: the first, with IPv4 before IPv6.
absl::StatusOr<net::Addr> ResolveOne(const Context& ctx, const Network& network,
                                     std::string_view address);

}  // namespace goro::detail
