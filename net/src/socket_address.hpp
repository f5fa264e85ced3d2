// An Addr in the kernel's form.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "goro/net/addr.hpp"

namespace goro::net {

class SocketAddress {
 public:
  // Room for the kernel to fill in, through data() and size_pointer().
  SocketAddress() = default;
  // `addr` for a socket of `family`. On AF_INET6, an IPv4 address is mapped.
  SocketAddress(const Addr& addr, int family);

  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return size_; }
  socklen_t* size_pointer() { return &size_; }
  [[nodiscard]] Addr ToAddr() const;

  // The address of one end of `fd`, or none.
  static Addr LocalOf(int fd);
  static Addr PeerOf(int fd);

  // Empty unless `host` is an IP address in text form.
  static std::optional<Addr> ParseIp(std::string_view host, uint16_t port);
  static absl::StatusOr<Addr> ParsePath(std::string_view path);
  static Addr Wildcard(int family, uint16_t port);
  static Addr Loopback(int family, uint16_t port);

  // AF_INET, AF_INET6, AF_UNIX or AF_UNSPEC.
  static int FamilyOf(const Addr& addr);
  static bool IsWildcard(const Addr& addr);

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = sizeof(storage_);
};

}  // namespace goro::net
