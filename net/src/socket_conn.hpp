// The Conn over a descriptor: a socket, a pipe, a terminal or a file.
#pragma once

#include <utility>

#include "goro/net/conn.hpp"
#include "socket.hpp"

namespace goro::detail {

class SocketConn final : public net::ConnImpl {
 public:
  // `plain_tcp` promises that a short read has drained the socket. That is so for the TCP sockets
  // that we make; one of the user's may have TLS in the kernel, which stops at each record.
  SocketConn(Socket socket, bool plain_tcp) : socket_(std::move(socket)), plain_tcp_(plain_tcp) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override;
  absl::Status Write(std::span<const std::string_view> pieces, size_t& written) override;
  absl::Status Close() override { return socket_.Close(); }
  absl::Status CloseWrite() override;
  absl::Status SetReadDeadline(TimePoint deadline) override {
    return socket_.SetDeadline(descriptor().reading(), deadline);
  }
  absl::Status SetWriteDeadline(TimePoint deadline) override {
    return socket_.SetDeadline(descriptor().writing(), deadline);
  }
  absl::Status Control(net::ControlFunction function) override { return socket_.Control(function); }
  net::Addr LocalAddr() override { return socket_.local; }
  net::Addr RemoteAddr() override { return socket_.remote; }
  absl::Status WaitReadable() override;
  bool OnHangup(std::function<void()> callback) override {
    return descriptor().OnHangup(std::move(callback));
  }
  bool HungUp() override { return descriptor().HungUp(); }

  [[nodiscard]] const Socket& socket() const { return socket_; }
  [[nodiscard]] Descriptor& descriptor() const { return *socket_.descriptor; }

 private:
  // As recv. It sets `drained` if it has taken all that had arrived.
  ssize_t ReceiveTcp(int fd, std::span<char> buffer, bool& drained);
  absl::Status WriteGathered(std::span<const std::string_view> pieces, size_t& written);

  const Socket socket_;
  const bool plain_tcp_;
  // Under the reading turn.
  bool filled_buffer_ = false;  // The last read did.
  bool reports_queue_ = false;  // TCP_INQ has been asked for.
};

}  // namespace goro::detail
