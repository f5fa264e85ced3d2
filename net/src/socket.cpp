// Creates, binds and adopts sockets.
#include "socket.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <climits>

#include "absl/strings/str_cat.h"
#include "socket_address.hpp"
#include "status.hpp"

namespace goro::detail {
namespace {

using net::Addr;
using net::SocketAddress;

constexpr int kKeepAliveSeconds = 15;

// A socket for listening on `addr`, which becomes the IPv6 wildcard if both families are wanted.
absl::StatusOr<OwnedFd> NewListeningSocket(const Network& network, Addr& addr) {
  if (network.family == AF_UNSPEC && SocketAddress::IsWildcard(addr)) {
    absl::StatusOr<OwnedFd> fd = NewSocket(network, AF_INET6);
    const bool both = fd.ok() && SetOption(fd->get(), IPPROTO_IPV6, IPV6_V6ONLY, 0).ok();
    addr = SocketAddress::Wildcard(both ? AF_INET6 : AF_INET, addr.Port());
    if (both) return fd;
  }
  absl::StatusOr<OwnedFd> fd = NewSocket(network, SocketAddress::FamilyOf(addr));
  if (fd.ok() && network.family == AF_INET6) {
    if (absl::Status status = SetOption(fd->get(), IPPROTO_IPV6, IPV6_V6ONLY, 1); !status.ok()) {
      return status;
    }
  }
  return fd;
}

absl::StatusOr<Socket> ListenOn(const Network& network, Addr addr,
                                const net::ListenOptions& options) {
  if (options.backlog < 0) return absl::InvalidArgumentError("negative backlog");
  absl::StatusOr<OwnedFd> fd = NewListeningSocket(network, addr);
  if (!fd.ok()) return fd.status();
  absl::Status status;
  if (network.is_tcp()) status.Update(SetOption(fd->get(), SOL_SOCKET, SO_REUSEADDR, 1));
  if (options.reuse_port) status.Update(SetOption(fd->get(), SOL_SOCKET, SO_REUSEPORT, 1));
  if (options.control && status.ok()) status = options.control(fd->get());
  if (!status.ok()) return status;

  SocketAddress address(addr, SocketAddress::FamilyOf(addr));
  if (bind(fd->get(), address.data(), address.size()) != 0) return SystemError("bind", errno);
  // The kernel lowers the backlog to its own limit.
  if (network.type == SOCK_STREAM &&
      listen(fd->get(), options.backlog > 0 ? options.backlog : INT_MAX) != 0) {
    return SystemError("listen", errno);
  }
  return Socket::Open(*std::move(fd), network);
}

}  // namespace

absl::Status SetOption(int fd, int level, int name, int value) {
  if (setsockopt(fd, level, name, &value, sizeof(value)) == 0) return absl::OkStatus();
  return SystemError("setsockopt", errno);
}

absl::Status SetKeepAliveSeconds(int fd, int seconds) {
  absl::Status status = SetOption(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  return status.ok() ? SetOption(fd, IPPROTO_TCP, TCP_KEEPINTVL, seconds) : status;
}

void SetDefaultOptions(int fd, const Network& network) {
  if (network.is_tcp()) {
    SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1).IgnoreError();
    SetKeepAliveSeconds(fd, kKeepAliveSeconds).IgnoreError();
    SetOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1).IgnoreError();
  } else if (network.family != AF_UNIX) {
    SetOption(fd, SOL_SOCKET, SO_BROADCAST, 1).IgnoreError();
  }
}

absl::StatusOr<OwnedFd> NewSocket(const Network& network, int family) {
  OwnedFd fd(socket(family, network.type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (fd.get() < 0) return SystemError("socket", errno);
  SetDefaultOptions(fd.get(), network);
  return fd;
}

absl::StatusOr<Socket> Socket::Open(OwnedFd fd, const Network& network, Addr remote) {
  Addr local = SocketAddress::LocalOf(fd.get());
  absl::StatusOr<Descriptor::Ptr> descriptor = Descriptor::Open(std::move(fd));
  if (!descriptor.ok()) return descriptor.status();
  return Socket{.descriptor = *std::move(descriptor),
                .network = network,
                .local = std::move(local),
                .remote = std::move(remote)};
}

absl::StatusOr<Socket> Socket::Adopt(int fd) {
  const std::string prefix = absl::StrCat("descriptor ", fd);
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0) return Prefixed(prefix, SystemError("fcntl", errno));
  OwnedFd owned(fd);
  if (fcntl(fd, F_SETFL, flags | O_NONBLOCK) != 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) {
    return Prefixed(prefix, SystemError("fcntl", errno));
  }
  absl::StatusOr<Socket> socket = Open(std::move(owned), NetworkOf(fd), SocketAddress::PeerOf(fd));
  if (!socket.ok()) return Prefixed(prefix, socket.status());
  return socket;
}

absl::StatusOr<Socket> Socket::Listen(int type, std::string_view network, std::string_view address,
                                      const net::ListenOptions& options) {
  const absl::StatusOr<Network> parsed = ParseNetwork(network);
  if (!parsed.ok()) return Prefixed("listen", parsed.status());
  absl::StatusOr<Addr> addr =
      absl::InvalidArgumentError(type == SOCK_STREAM ? "a datagram network needs ListenPacket"
                                                     : "a stream network needs Listen");
  if (parsed->type == type) addr = ResolveOne(Background(), *parsed, address);
  if (!addr.ok()) return OperationError("listen", parsed->name, {}, {}, addr.status());
  absl::StatusOr<Socket> socket = ListenOn(*parsed, *addr, options);
  if (!socket.ok()) return OperationError("listen", parsed->name, *addr, {}, socket.status());
  return socket;
}

absl::Status Socket::Error(std::string_view operation, std::string_view call, int error) const {
  return OperationError(operation, network.name, local, remote, SystemError(call, error));
}

absl::Status Socket::Close() const {
  const int error = descriptor->Close();
  return error == 0 ? absl::OkStatus() : Error("close", "close", error);
}

absl::Status Socket::SetDeadline(Direction& side, TimePoint deadline) const {
  return side.SetDeadline(deadline) ? absl::OkStatus() : Error("set", {}, kClosedError);
}

absl::Status Socket::Control(net::ControlFunction function, std::string_view operation) const {
  const absl::Status status = descriptor->Control(function);
  return status.ok() ? status : OperationError(operation, network.name, local, remote, status);
}

}  // namespace goro::detail
