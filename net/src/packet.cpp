// Sends and receives datagrams on a socket.
#include "goro/net/packet.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "socket.hpp"
#include "socket_address.hpp"

namespace goro::net {
namespace {

using detail::Direction;
using detail::IoResult;
using detail::Socket;

class SocketPacketConn final : public PacketConnImpl {
 public:
  explicit SocketPacketConn(Socket socket) : socket_(std::move(socket)) {}

  absl::StatusOr<Datagram> ReadFrom(std::span<char> buffer) override {
    SocketAddress from;
    // With MSG_TRUNC the result is the datagram's full length.
    const IoResult result = Direction::Turn(descriptor().reading()).Perform([&] {
      return recvfrom(descriptor().fd(), buffer.data(), buffer.size(), MSG_TRUNC, from.data(),
                      from.size_pointer());
    });
    if (result.error != 0) return socket_.Error("read", "recvfrom", result.error);
    return Datagram{.size = std::min(result.count, buffer.size()),
                    .from = from.ToAddr(),
                    .truncated = result.count > buffer.size()};
  }

  absl::Status WriteTo(std::string_view data, const Addr& to) override {
    const int family = SocketAddress::FamilyOf(socket_.local);
    const int wanted = SocketAddress::FamilyOf(to);
    if (wanted != family && (wanted != AF_INET || family != AF_INET6)) {
      return WriteError(
          to, absl::InvalidArgumentError(to ? "address of another family" : "missing address"));
    }
    SocketAddress address(to, family);
    const IoResult result = Direction::Turn(descriptor().writing()).Perform([&] {
      return sendto(descriptor().fd(), data.data(), data.size(), MSG_NOSIGNAL, address.data(),
                    address.size());
    });
    if (result.error != 0) return WriteError(to, detail::SystemError("sendto", result.error));
    return absl::OkStatus();
  }

  absl::Status Close() override { return socket_.Close(); }
  Addr LocalAddr() override { return socket_.local; }
  absl::Status SetReadDeadline(TimePoint deadline) override {
    return socket_.SetDeadline(descriptor().reading(), deadline);
  }
  absl::Status SetWriteDeadline(TimePoint deadline) override {
    return socket_.SetDeadline(descriptor().writing(), deadline);
  }
  absl::Status Control(ControlFunction function) override { return socket_.Control(function); }

 private:
  [[nodiscard]] detail::Descriptor& descriptor() const { return *socket_.descriptor; }

  [[nodiscard]] absl::Status WriteError(const Addr& to, const absl::Status& cause) const {
    return detail::OperationError("write", socket_.network.name, socket_.local, to, cause);
  }

  const Socket socket_;
};

}  // namespace

absl::StatusOr<PacketConn> ListenPacket(std::string_view network, std::string_view address,
                                        const ListenOptions& options) {
  absl::StatusOr<Socket> socket = Socket::Listen(SOCK_DGRAM, network, address, options);
  if (!socket.ok()) return socket.status();
  return PacketConn::Make<SocketPacketConn>(*std::move(socket));
}

}  // namespace goro::net
