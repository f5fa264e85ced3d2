// Parses networks, ports and addresses.
#include "network.hpp"

#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "goro/net/dial.hpp"
#include "socket_address.hpp"
#include "status.hpp"

namespace goro::detail {
namespace {

using net::Addr;
using net::SocketAddress;

constexpr std::array<Network, 8> kNetworks{{
    {.name = "tcp", .family = AF_UNSPEC, .type = SOCK_STREAM},
    {.name = "tcp4", .family = AF_INET, .type = SOCK_STREAM},
    {.name = "tcp6", .family = AF_INET6, .type = SOCK_STREAM},
    {.name = "udp", .family = AF_UNSPEC, .type = SOCK_DGRAM},
    {.name = "udp4", .family = AF_INET, .type = SOCK_DGRAM},
    {.name = "udp6", .family = AF_INET6, .type = SOCK_DGRAM},
    {.name = "unix", .family = AF_UNIX, .type = SOCK_STREAM},
    {.name = "unixgram", .family = AF_UNIX, .type = SOCK_DGRAM},
}};

absl::StatusOr<uint16_t> ParsePort(const Network& network, const std::string& text) {
  if (text.empty()) return 0;
  int64_t number = 0;
  if (absl::SimpleAtoi(text, &number)) {
    if (number >= 0 && number <= UINT16_MAX) return static_cast<uint16_t>(number);
    return absl::InvalidArgumentError(absl::StrCat("address ", text, ": invalid port"));
  }
  const std::string service = absl::AsciiStrToLower(text);
  // A small container has no /etc/services.
  if (service == "http") return 80;
  if (service == "https") return 443;
  servent entry{};
  servent* found = nullptr;
  std::string scratch(4096, '\0');
  if (service.find('\0') == std::string::npos) {
    getservbyname_r(service.c_str(), network.is_tcp() ? "tcp" : "udp", &entry, scratch.data(),
                    scratch.size(), &found);
  }
  if (found != nullptr) return ntohs(found->s_port);
  return absl::InvalidArgumentError(
      absl::StrCat("address ", absl::Utf8SafeCHexEscape(text), ": unknown port"));
}

}  // namespace

int IntOption(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof(value);
  return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

absl::StatusOr<Network> ParseNetwork(std::string_view name) {
  const absl::string_view bare = absl::StripAsciiWhitespace(ToAbsl(name));
  for (const Network& network : kNetworks) {
    if (absl::EqualsIgnoreCase(bare, ToAbsl(network.name))) return network;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown network ", absl::Utf8SafeCHexEscape(bare)));
}

Network NetworkOf(int fd) {
  const int type = IntOption(fd, SO_TYPE);
  if (type == 0) return {.name = "file", .family = AF_UNSPEC, .type = 0};
  const int domain = IntOption(fd, SO_DOMAIN);
  const int family = domain == AF_INET || domain == AF_INET6 ? AF_UNSPEC : domain;
  for (const Network& network : kNetworks) {
    if (network.family == family && network.type == type) return network;
  }
  return {.name = "socket", .family = family, .type = type};
}

absl::StatusOr<std::vector<Addr>> Resolve(const Context& ctx, const Network& network,
                                          std::string_view address) {
  if (network.family == AF_UNIX) {
    absl::StatusOr<Addr> path = SocketAddress::ParsePath(address);
    if (!path.ok()) return path.status();
    return std::vector{*std::move(path)};
  }
  address = ToStd(absl::StripAsciiWhitespace(ToAbsl(address)));
  const absl::StatusOr<net::HostPort> parts = net::SplitHostPort(address.empty() ? ":" : address);
  if (!parts.ok()) return parts.status();
  const absl::StatusOr<uint16_t> port = ParsePort(network, parts->port);
  if (!port.ok()) return port.status();

  std::vector<Addr> addrs;
  if (parts->host.empty()) {
    addrs.push_back(
        SocketAddress::Wildcard(network.family == AF_INET6 ? AF_INET6 : AF_INET, *port));
  } else if (std::optional<Addr> literal = SocketAddress::ParseIp(parts->host, *port)) {
    addrs.push_back(*std::move(literal));
  } else {
    const absl::StatusOr<std::vector<std::string>> hosts = net::LookupHost(ctx, parts->host);
    if (!hosts.ok()) return hosts.status();
    for (const std::string& host : *hosts) {
      if (std::optional<Addr> addr = SocketAddress::ParseIp(host, *port)) addrs.push_back(*addr);
    }
  }
  if (network.family != AF_UNSPEC) {
    std::erase_if(addrs,
                  [&](const Addr& a) { return SocketAddress::FamilyOf(a) != network.family; });
  }
  if (addrs.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("address ", parts->host, ": no suitable address found"));
  }
  return addrs;
}

absl::StatusOr<Addr> ResolveOne(const Context& ctx, const Network& network,
                                std::string_view address) {
  const absl::StatusOr<std::vector<Addr>> addrs = Resolve(ctx, network, address);
  if (!addrs.ok()) return addrs.status();
  const auto ip4 = std::ranges::find(*addrs, AF_INET, &SocketAddress::FamilyOf);
  return ip4 != addrs->end() ? *ip4 : addrs->front();
}

}  // namespace goro::detail

namespace goro::net {

absl::StatusOr<Addr> ResolveAddr(std::string_view network, std::string_view address) {
  const absl::StatusOr<detail::Network> parsed = detail::ParseNetwork(network);
  if (!parsed.ok()) return parsed.status();
  return detail::ResolveOne(Background(), *parsed, address);
}

}  // namespace goro::net
