// Addresses as text, as values and as the kernel has them.
#include "goro/net/addr.hpp"

#include <netinet/in.h>

#include <algorithm>
#include <boost/asio/ip/address.hpp>
#include <cstddef>
#include <cstring>
#include <ostream>
#include <tuple>

#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "socket_address.hpp"
#include "status.hpp"

namespace goro::net {
namespace {

namespace ip = boost::asio::ip;
using goro::detail::ToAbsl;

constexpr size_t kPathOffset = offsetof(sockaddr_un, sun_path);
constexpr size_t kIp4Size = 4;
// What stands before an IPv4 address inside an IPv6 one.
constexpr std::array<unsigned char, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

absl::Status BadAddress(std::string_view address, const char* why) {
  return absl::InvalidArgumentError(
      absl::StrCat("address ", absl::Utf8SafeCHexEscape(ToAbsl(address)), ": ", why));
}

}  // namespace

Addr Addr::Named(std::string name) {
  Addr addr;
  addr.kind_ = Kind::kNamed;
  addr.name_ = std::move(name);
  return addr;
}

std::string Addr::Host() const {
  if (kind_ == Kind::kIp4) return ip::address_v4({ip_[0], ip_[1], ip_[2], ip_[3]}).to_string();
  if (kind_ == Kind::kIp6) return ip::address_v6(ip_, zone_).to_string();
  return name_;
}

std::string Addr::String() const {
  const bool is_ip = kind_ == Kind::kIp4 || kind_ == Kind::kIp6;
  return is_ip ? JoinHostPort(Host(), std::to_string(port_)) : name_;
}

size_t Addr::Hash() const { return absl::HashOf(name_, ip_, zone_, port_, kind_); }

std::ostream& operator<<(std::ostream& out, const Addr& addr) { return out << addr.String(); }

absl::StatusOr<HostPort> SplitHostPort(std::string_view address) {
  const size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || address.ends_with(']')) {
    return BadAddress(address, "missing port in address");
  }
  std::string_view host = address.substr(0, colon);
  const std::string_view port = address.substr(colon + 1);
  if (host.starts_with('[')) {
    if (!host.ends_with(']')) return BadAddress(address, "missing ']' in address");
    host = host.substr(1, host.size() - 2);
  } else if (host.find(':') != std::string_view::npos) {
    return BadAddress(address, "too many colons in address");
  }
  for (const std::string_view part : {host, port}) {
    if (part.find_first_of("[]") != std::string_view::npos) {
      return BadAddress(address, "unexpected bracket in address");
    }
  }
  return HostPort{.host = std::string(host), .port = std::string(port)};
}

std::string JoinHostPort(std::string_view host, std::string_view port) {
  const bool brackets = host.find(':') != std::string_view::npos;
  return absl::StrCat(brackets ? "[" : "", ToAbsl(host), brackets ? "]:" : ":", ToAbsl(port));
}

SocketAddress::SocketAddress(const Addr& addr, int family) {
  if (addr.kind_ == Addr::Kind::kUnix) {
    auto& out = reinterpret_cast<sockaddr_un&>(storage_);
    out.sun_family = AF_UNIX;
    std::ranges::copy(addr.name_, out.sun_path);
    if (addr.name_.starts_with('@')) out.sun_path[0] = '\0';
    size_ = kPathOffset + addr.name_.size();
  } else if (addr.kind_ == Addr::Kind::kIp4 && family != AF_INET6) {
    sockaddr_in out{};
    out.sin_family = AF_INET;
    out.sin_port = htons(addr.port_);
    std::memcpy(&out.sin_addr, addr.ip_.data(), kIp4Size);
    std::memcpy(&storage_, &out, size_ = sizeof(out));
  } else {
    sockaddr_in6 out{};
    out.sin6_family = AF_INET6;
    out.sin6_port = htons(addr.port_);
    out.sin6_scope_id = addr.zone_;
    if (addr.kind_ == Addr::Kind::kIp4) {
      std::copy_n(addr.ip_.begin(), kIp4Size,
                  std::ranges::copy(kMappedPrefix, out.sin6_addr.s6_addr).out);
    } else {
      std::ranges::copy(addr.ip_, out.sin6_addr.s6_addr);
    }
    std::memcpy(&storage_, &out, size_ = sizeof(out));
  }
}

Addr SocketAddress::ToAddr() const {
  Addr addr;
  if (size_ < sizeof(sa_family_t)) return addr;
  if (storage_.ss_family == AF_INET) {
    sockaddr_in in{};
    std::memcpy(&in, &storage_, sizeof(in));
    addr.kind_ = Addr::Kind::kIp4;
    addr.port_ = ntohs(in.sin_port);
    std::memcpy(addr.ip_.data(), &in.sin_addr, kIp4Size);
  } else if (storage_.ss_family == AF_INET6) {
    sockaddr_in6 in{};
    std::memcpy(&in, &storage_, sizeof(in));
    const unsigned char* bytes = in.sin6_addr.s6_addr;
    const bool mapped = std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes);
    addr.kind_ = mapped ? Addr::Kind::kIp4 : Addr::Kind::kIp6;
    addr.port_ = ntohs(in.sin6_port);
    addr.zone_ = mapped ? 0 : in.sin6_scope_id;
    std::copy(bytes + (mapped ? kMappedPrefix.size() : 0), bytes + 16, addr.ip_.begin());
  } else if (storage_.ss_family == AF_UNIX) {
    const std::string_view path(reinterpret_cast<const char*>(&storage_) + kPathOffset,
                                size_ - kPathOffset);
    addr.kind_ = Addr::Kind::kUnix;
    // Go shows a socket that has no name as it does an abstract one.
    addr.name_ = path.empty() || path[0] == '\0'
                     ? absl::StrCat("@", ToAbsl(path.substr(path.empty() ? 0 : 1)))
                     : std::string(path.substr(0, path.find('\0')));
  }
  return addr;
}

Addr SocketAddress::LocalOf(int fd) {
  SocketAddress out;
  return getsockname(fd, out.data(), out.size_pointer()) == 0 ? out.ToAddr() : Addr();
}

Addr SocketAddress::PeerOf(int fd) {
  SocketAddress out;
  return getpeername(fd, out.data(), out.size_pointer()) == 0 ? out.ToAddr() : Addr();
}

std::optional<Addr> SocketAddress::ParseIp(std::string_view host, uint16_t port) {
  if (host.find('\0') != std::string_view::npos) return std::nullopt;
  boost::system::error_code error;
  Addr addr;
  addr.port_ = port;
  if (host.find(':') == std::string_view::npos) {
    addr.kind_ = Addr::Kind::kIp4;
    std::ranges::copy(ip::make_address_v4(std::string(host), error).to_bytes(), addr.ip_.begin());
  } else {
    const ip::address_v6 parsed = ip::make_address_v6(std::string(host), error);
    addr.kind_ = Addr::Kind::kIp6;
    addr.ip_ = parsed.to_bytes();
    addr.zone_ = parsed.scope_id();
    addr = SocketAddress(addr, AF_INET6).ToAddr();  // Unmaps an IPv4 address.
  }
  if (error) return std::nullopt;
  return addr;
}

absl::StatusOr<Addr> SocketAddress::ParsePath(std::string_view path) {
  if (path.empty()) return absl::InvalidArgumentError("missing address");
  if (path.size() >= sizeof(sockaddr_un::sun_path)) {
    return BadAddress(path, "a socket's path may have at most 107 bytes");
  }
  if (!path.starts_with('@') && path.find('\0') != std::string_view::npos) {
    return BadAddress(path, "NUL in path");
  }
  Addr addr;
  addr.kind_ = Addr::Kind::kUnix;
  addr.name_ = path;
  return addr;
}

Addr SocketAddress::Wildcard(int family, uint16_t port) {
  Addr addr;
  addr.kind_ = family == AF_INET ? Addr::Kind::kIp4 : Addr::Kind::kIp6;
  addr.port_ = port;
  return addr;
}

Addr SocketAddress::Loopback(int family, uint16_t port) {
  Addr addr = Wildcard(family, port);
  if (family == AF_INET) {
    addr.ip_ = {127, 0, 0, 1};
  } else {
    addr.ip_.back() = 1;
  }
  return addr;
}

int SocketAddress::FamilyOf(const Addr& addr) {
  if (addr.kind_ == Addr::Kind::kIp4) return AF_INET;
  if (addr.kind_ == Addr::Kind::kIp6) return AF_INET6;
  return addr.kind_ == Addr::Kind::kUnix ? AF_UNIX : AF_UNSPEC;
}

bool SocketAddress::IsWildcard(const Addr& addr) {
  return addr == Wildcard(FamilyOf(addr), addr.port_);
}

}  // namespace goro::net
