// Accepts connections on a socket, and rides out a shortage of descriptors.
#include "goro/net/listener.hpp"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "goro/net/errors.hpp"
#include "socket.hpp"
#include "socket_address.hpp"
#include "socket_conn.hpp"

namespace goro::net {
namespace {

using detail::Descriptor;
using detail::Direction;
using detail::Socket;

constexpr std::chrono::milliseconds kFirstPause{1};
constexpr std::chrono::milliseconds kLongestPause{100};
constexpr std::chrono::minutes kWarningInterval{1};

// Whether the error belongs to one connection that died in the queue. See accept(2).
bool IsPeersError(int error) {
  return error == ECONNABORTED || error == EPROTO || error == ENETDOWN || error == ENOPROTOOPT ||
         error == EHOSTDOWN || error == ENONET || error == EHOSTUNREACH || error == ENETUNREACH;
}

bool IsShortage(int error) {
  return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM ||
         error == ENOSPC;
}

// The file that binding a Unix socket has made.
class SocketFile {
 public:
  SocketFile() = default;
  explicit SocketFile(std::string path) {
    if (lstat(path.c_str(), &identity_) == 0) path_ = std::move(path);
  }

  // Removes it, once, unless another file has taken its name: a successor's socket, say.
  void Remove() {
    const std::string path = std::exchange(path_, {});
    struct stat now{};
    if (!path.empty() && lstat(path.c_str(), &now) == 0 && now.st_dev == identity_.st_dev &&
        now.st_ino == identity_.st_ino) {
      unlink(path.c_str());
    }
  }

 private:
  std::string path_;
  struct stat identity_{};
};

class SocketListener final : public ListenerImpl {
 public:
  SocketListener(Socket socket, bool ours) : socket_(std::move(socket)), ours_(ours) {
    const std::string name = socket_.local.Host();
    if (ours_ && socket_.network.family == AF_UNIX && !name.starts_with('@')) {
      file_ = SocketFile(name);
    }
  }
  SocketListener(const SocketListener&) = delete;
  SocketListener& operator=(const SocketListener&) = delete;
  ~SocketListener() override { file_.Remove(); }

  absl::StatusOr<Conn> Accept() override {
    Direction::Turn turn(socket_.descriptor->reading());
    std::chrono::milliseconds pause = kFirstPause;
    while (true) {
      absl::StatusOr<Conn> conn = AcceptOne(turn);
      if (conn.ok()) return conn;
      const int error = Errno(conn.status());
      if (IsPeersError(error)) continue;
      if (!IsShortage(error)) return conn;
      Warn(conn.status());
      // No event says that a descriptor is free again. A close or a deadline shows in AcceptOne.
      turn.Pause(pause);
      pause = std::min(2 * pause, kLongestPause);
    }
  }

  absl::Status Close() override {
    const int error = socket_.descriptor->Close([this] { file_.Remove(); });
    return error == 0 ? absl::OkStatus() : socket_.Error("close", "close", error);
  }
  net::Addr Addr() override { return socket_.local; }
  absl::Status SetDeadline(TimePoint deadline) override {
    return socket_.SetDeadline(socket_.descriptor->reading(), deadline);
  }
  absl::Status Control(ControlFunction function) override { return socket_.Control(function); }

 private:
  absl::StatusOr<Conn> AcceptOne(Direction::Turn& turn) {
    SocketAddress peer;
    const detail::IoResult result = turn.Perform([&] {
      return accept4(socket_.descriptor->fd(), peer.data(), peer.size_pointer(),
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    });
    if (result.error != 0) return socket_.Error("accept", "accept4", result.error);
    detail::OwnedFd fd(static_cast<int>(result.count));
    net::Addr local =
        SocketAddress::IsWildcard(socket_.local) ? SocketAddress::LocalOf(fd.get()) : socket_.local;
    absl::StatusOr<Descriptor::Ptr> descriptor = Descriptor::Open(std::move(fd));
    if (!descriptor.ok()) return socket_.Error("accept", "epoll_ctl", Errno(descriptor.status()));
    return Conn::Make<detail::SocketConn>(Socket{.descriptor = *std::move(descriptor),
                                                 .network = socket_.network,
                                                 .local = std::move(local),
                                                 .remote = peer.ToAddr()},
                                          ours_ && socket_.network.is_tcp());
  }

  void Warn(const absl::Status& status) {
    const TimePoint now = Now();
    if (now < next_warning_) return;
    next_warning_ = now + kWarningInterval;
    (void)std::fputs(absl::StrCat("goro: ", status.message(), "; retrying\n").c_str(), stderr);
  }

  const Socket socket_;
  const bool ours_;           // Made by Listen, and not adopted.
  SocketFile file_;           // Used by the first Close, and by the destructor.
  TimePoint next_warning_{};  // Under the reading turn.
};

}  // namespace

absl::StatusOr<Listener> Listen(std::string_view network, std::string_view address,
                                const ListenOptions& options) {
  absl::StatusOr<Socket> socket = Socket::Listen(SOCK_STREAM, network, address, options);
  if (!socket.ok()) return socket.status();
  return Listener::Make<SocketListener>(*std::move(socket), /*ours=*/true);
}

absl::StatusOr<Listener> ListenerFromFd(int fd) {
  absl::StatusOr<Socket> socket = Socket::Adopt(fd);
  if (!socket.ok()) return socket.status();
  if (detail::IntOption(fd, SO_ACCEPTCONN) == 0) {
    return absl::InvalidArgumentError(absl::StrCat("descriptor ", fd, ": not a listening socket"));
  }
  detail::SetDefaultOptions(fd, socket->network);
  return Listener::Make<SocketListener>(*std::move(socket), /*ours=*/false);
}

}  // namespace goro::net
