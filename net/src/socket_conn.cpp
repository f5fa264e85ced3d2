// Reads and writes a descriptor. Sockets use recv and send, which skip the file layer's checks.
#include "socket_conn.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "sigpipe.hpp"

namespace goro::detail {
namespace {

// The kernel moves less than 2 GiB in one call, which must not look like a drained socket.
constexpr size_t kMaxRead = size_t{1} << 30;

// As recv. On a socket that has TCP_INQ it also sets `left` to how much is still queued.
[[gnu::always_inline]] inline ssize_t ReceiveAndCount(int fd, std::span<char> buffer, int& left) {
  iovec vector{.iov_base = buffer.data(), .iov_len = buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr message{};
  message.msg_iov = &vector;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  const ssize_t count = recvmsg(fd, &message, 0);
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_level == IPPROTO_TCP && header->cmsg_type == TCP_CM_INQ) {
    std::memcpy(&left, CMSG_DATA(header), sizeof(left));
  }
  return count;
}

// What is left of `vectors` after `count` bytes.
std::span<iovec> Advance(std::span<iovec> vectors, size_t count) {
  for (; !vectors.empty() && count >= vectors.front().iov_len; vectors = vectors.subspan(1)) {
    count -= vectors.front().iov_len;
  }
  if (count > 0) {
    vectors.front().iov_base = static_cast<char*>(vectors.front().iov_base) + count;
    vectors.front().iov_len -= count;
  }
  return vectors;
}

ssize_t WriteVectors(int fd, int type, std::span<iovec> vectors, size_t total) {
  // A datagram cannot be sent in parts, so the kernel is left to refuse it.
  const bool whole = type != 0 && type != SOCK_STREAM;
  const size_t count = whole ? vectors.size() : std::min<size_t>(vectors.size(), IOV_MAX);
  if (type == 0) {
    return WithoutSigpipe(total,
                          [&] { return writev(fd, vectors.data(), static_cast<int>(count)); });
  }
  msghdr message{};
  message.msg_iov = vectors.data();
  message.msg_iovlen = count;
  return sendmsg(fd, &message, MSG_NOSIGNAL);
}

}  // namespace

absl::StatusOr<size_t> SocketConn::Read(std::span<char> buffer) {
  if (buffer.empty()) [[unlikely]] {
    absl::Status open = socket_.Control([](int) { return absl::OkStatus(); }, "read");
    if (!open.ok()) return open;
    return 0;
  }
  buffer = buffer.first(std::min(buffer.size(), kMaxRead));
  Direction::Turn turn(descriptor().reading());
  bool drained = false;
  const IoResult result = turn.Perform([&] {
    const int fd = descriptor().fd();
    if (plain_tcp_) [[likely]]
      return ReceiveTcp(fd, buffer, drained);
    return socket_.network.type != 0 ? recv(fd, buffer.data(), buffer.size(), 0)
                                     : read(fd, buffer.data(), buffer.size());
  });
  if (result.error != 0) [[unlikely]] {
    return socket_.Error("read", "read", result.error);
  }
  if (drained && !descriptor().irregular()) turn.MarkDrained();
  return result.count;
}

// A short read shows that nothing is left. A reader that asks for exactly what is coming never
// makes one, so once a read has filled its buffer, the next asks the kernel how much it leaves
// behind.
inline ssize_t SocketConn::ReceiveTcp(int fd, std::span<char> buffer, bool& drained) {
  ssize_t count = 0;
  int left = -1;
  if (filled_buffer_) {
    if (!std::exchange(reports_queue_, true)) SetOption(fd, IPPROTO_TCP, TCP_INQ, 1).IgnoreError();
    count = ReceiveAndCount(fd, buffer, left);
  } else {
    count = recv(fd, buffer.data(), buffer.size(), 0);
  }
  if (count > 0) {
    filled_buffer_ = static_cast<size_t>(count) == buffer.size();
    drained = !filled_buffer_ || left == 0;
  }
  return count;
}

absl::Status SocketConn::WaitReadable() {
  Direction::Turn turn(descriptor().reading());
  // Without an event to wait for, the kernel must be asked, once.
  bool ask = !turn.awaits_event();
  const IoResult result = turn.Perform([&] {
    if (!std::exchange(ask, false) && !turn.last_look()) return 0;
    pollfd query{.fd = descriptor().fd(), .events = POLLIN | POLLRDHUP, .revents = 0};
    const int ready = poll(&query, 1, 0);
    errno = EAGAIN;
    return ready == 0 ? -1 : 0;
  });
  return result.error == 0 ? absl::OkStatus() : socket_.Error("read", "poll", result.error);
}

absl::Status SocketConn::Write(std::span<const std::string_view> pieces, size_t& written) {
  if (pieces.size() != 1 || socket_.network.type == 0) return WriteGathered(pieces, written);
  std::string_view rest = pieces.front();
  Direction::Turn turn(descriptor().writing());
  do {
    const IoResult result = turn.Perform(
        [&] { return send(descriptor().fd(), rest.data(), rest.size(), MSG_NOSIGNAL); });
    if (result.error != 0) [[unlikely]]
      return socket_.Error("write", "write", result.error);
    written += result.count;
    rest.remove_prefix(result.count);
  } while (!rest.empty());
  return absl::OkStatus();
}

[[gnu::noinline]] absl::Status SocketConn::WriteGathered(std::span<const std::string_view> pieces,
                                                         size_t& written) {
  absl::InlinedVector<iovec, 8> vectors;
  size_t left = 0;
  for (const std::string_view piece : pieces) {
    if (piece.empty()) continue;
    vectors.push_back({.iov_base = const_cast<char*>(piece.data()), .iov_len = piece.size()});
    left += piece.size();
  }
  std::span<iovec> rest(vectors.data(), vectors.size());
  Direction::Turn turn(descriptor().writing());
  do {
    const IoResult result = turn.Perform(
        [&] { return WriteVectors(descriptor().fd(), socket_.network.type, rest, left); });
    if (result.error != 0) return socket_.Error("write", "write", result.error);
    written += result.count;
    left -= result.count;
    rest = Advance(rest, result.count);
  } while (left > 0);
  return absl::OkStatus();
}

absl::Status SocketConn::CloseWrite() {
  const auto shut = [](int fd) {
    return shutdown(fd, SHUT_WR) == 0 ? absl::OkStatus() : SystemError("shutdown", errno);
  };
  return socket_.Control(shut, "close");
}

}  // namespace goro::detail

namespace goro::net {

absl::StatusOr<Conn> FromFd(int fd) {
  absl::StatusOr<detail::Socket> socket = detail::Socket::Adopt(fd);
  if (!socket.ok()) return socket.status();
  return Conn::Make<detail::SocketConn>(*std::move(socket), /*plain_tcp=*/false);
}

}  // namespace goro::net
