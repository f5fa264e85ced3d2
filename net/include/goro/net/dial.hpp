// Resolving names, and connecting.
//
// Networks are "tcp", "tcp4", "tcp6", "udp", "udp4", "udp6", "unix" and "unixgram". An address is
// "host:port", "[::1]:80" or a path; the port may be a service's name. Letter case and surrounding
// spaces do not matter, except in a path.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "goro/context.hpp"
#include "goro/net/addr.hpp"
#include "goro/net/conn.hpp"
#include "goro/time.hpp"

namespace goro::net {

// Turns a host's name into IP addresses in text form, best first. It may block its thread.
using Resolver = std::function<absl::StatusOr<std::vector<std::string>>(const std::string& host)>;

// At most this many names are being resolved at once, each on a thread. Other lookups wait their
// turn, and those of one name share an answer.
inline constexpr int kMaxConcurrentLookups = 64;

// Replaces getaddrinfo for the whole process, as in a test. nullptr restores it.
void SetResolver(Resolver resolver);

// The addresses of `host`, or kNotFound. It parks, and gives up as soon as `ctx` ends.
absl::StatusOr<std::vector<std::string>> LookupHost(const Context& ctx, std::string_view host);

// One address for `address`: IPv4 if the network allows it and the name has one.
absl::StatusOr<Addr> ResolveAddr(std::string_view network, std::string_view address);

struct DialOptions {
  // The address to connect from, as in "10.0.0.2:0". By default the system chooses.
  std::string local_address{};
  // Called with each descriptor before it connects, to set options.
  std::function<absl::Status(int fd)> control{};
};

// Connects, parking meanwhile. An empty host is this machine. A name's addresses are tried in turn,
// alternating between IPv6 and IPv4; one that has not answered in 300 ms goes on while the next is
// tried too. If all fail, the error is the first one's.
absl::StatusOr<Conn> Dial(std::string_view network, std::string_view address);

// As Dial, but gives up as soon as `ctx` ends. Once connected, `ctx` has no effect.
absl::StatusOr<Conn> DialContext(const Context& ctx, std::string_view network,
                                 std::string_view address, const DialOptions& options = {});

// As DialContext, with a context that ends after `timeout`.
absl::StatusOr<Conn> DialTimeout(std::string_view network, std::string_view address,
                                 goro::detail::Duration timeout);

}  // namespace goro::net
