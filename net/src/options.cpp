// The socket options of the handles, and the defaults of the interfaces behind them.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>

#include "goro/net/conn.hpp"
#include "goro/net/listener.hpp"
#include "goro/net/packet.hpp"
#include "socket.hpp"

namespace goro::net {
namespace {

constexpr int64_t kMaxKeepAliveSeconds = 32767;  // The kernel's limit.

absl::Status NoDescriptor() { return absl::UnimplementedError("connection has no descriptor"); }

absl::Status Set(const auto& handle, int level, int name, int value) {
  return handle.Control([&](int fd) { return detail::SetOption(fd, level, name, value); });
}

absl::Status SetBuffer(const auto& handle, int name, int bytes) {
  if (bytes < 0) return absl::InvalidArgumentError("negative buffer size");
  return Set(handle, SOL_SOCKET, name, bytes);
}

}  // namespace

absl::Status ConnImpl::CloseWrite() {
  return absl::UnimplementedError("connection cannot be half closed");
}
absl::Status ConnImpl::Control(ControlFunction /*function*/) { return NoDescriptor(); }
bool ConnImpl::OnHangup(std::function<void()> /*callback*/) { return false; }

absl::Status ListenerImpl::SetDeadline(TimePoint /*deadline*/) {
  return absl::UnimplementedError("listener has no deadline");
}
absl::Status ListenerImpl::Control(ControlFunction /*function*/) { return NoDescriptor(); }
absl::Status PacketConnImpl::Control(ControlFunction /*function*/) { return NoDescriptor(); }

absl::Status Conn::SetNoDelay(bool no_delay) const {
  return Set(*this, IPPROTO_TCP, TCP_NODELAY, no_delay ? 1 : 0);
}

absl::Status Conn::SetKeepAlive(bool keep_alive) const {
  return Set(*this, SOL_SOCKET, SO_KEEPALIVE, keep_alive ? 1 : 0);
}

absl::Status Conn::SetKeepAlivePeriod(detail::Duration idle) const {
  if (!idle.positive()) return absl::InvalidArgumentError("non-positive keep-alive period");
  const int64_t seconds = std::chrono::ceil<std::chrono::seconds>(
                              std::min<std::chrono::nanoseconds>(
                                  idle.value(), std::chrono::seconds(kMaxKeepAliveSeconds)))
                              .count();
  return Control(
      [&](int fd) { return detail::SetKeepAliveSeconds(fd, static_cast<int>(seconds)); });
}

absl::Status Conn::SetLinger(int seconds) const {
  const linger value{.l_onoff = seconds >= 0 ? 1 : 0, .l_linger = std::max(seconds, 0)};
  return Control([&](int fd) {
    if (setsockopt(fd, SOL_SOCKET, SO_LINGER, &value, sizeof(value)) == 0) return absl::OkStatus();
    return detail::SystemError("setsockopt", errno);
  });
}

absl::Status Conn::SetReadBuffer(int bytes) const { return SetBuffer(*this, SO_RCVBUF, bytes); }
absl::Status Conn::SetWriteBuffer(int bytes) const { return SetBuffer(*this, SO_SNDBUF, bytes); }

absl::Status PacketConn::SetReadBuffer(int bytes) const {
  return SetBuffer(*this, SO_RCVBUF, bytes);
}
absl::Status PacketConn::SetWriteBuffer(int bytes) const {
  return SetBuffer(*this, SO_SNDBUF, bytes);
}

}  // namespace goro::net
