// Copies a stream to a Conn.
//
// Between sockets a copy starts with a buffer, which is quicker for short messages and needs no
// descriptor. A read that fills the buffer shows a bulk transfer, and the rest is spliced.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "goro/net/io.hpp"
#include "sigpipe.hpp"
#include "socket_conn.hpp"

namespace goro::detail {
namespace {

constexpr size_t kBufferSize = size_t{32} * 1024;
constexpr int kPipeSize = 1024 * 1024;

const SocketConn* AsStreamSocket(const net::Conn& conn) {
  const SocketConn* socket = conn.As<SocketConn>();
  return socket != nullptr && socket->socket().network.type == SOCK_STREAM ? socket : nullptr;
}

// Moves `size` bytes from a pipe to `to`.
absl::Status Drain(int pipe, size_t size, const SocketConn& to, int64_t& copied) {
  Direction::Turn turn(to.descriptor().writing());
  while (size > 0) {
    const IoResult result = turn.Perform([&] {
      return WithoutSigpipe(size, [&] {
        return splice(pipe, nullptr, to.descriptor().fd(), nullptr, size, SPLICE_F_NONBLOCK);
      });
    });
    if (result.error != 0) return to.socket().Error("write", "splice", result.error);
    size -= result.count;
    copied += static_cast<int64_t>(result.count);
  }
  return absl::OkStatus();
}

// Splices for as long as that is possible. Success means only that ordinary reads should take over:
// splice needs two descriptors, and stops at urgent data just as it does at the end of the stream.
absl::Status Splice(const SocketConn& to, const SocketConn& from, int64_t& copied) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return absl::OkStatus();
  const OwnedFd pipe_out(ends[0]);
  const OwnedFd pipe_in(ends[1]);
  // A user who is over the kernel's quota for pipes gets one that is too small to be of use.
  if (fcntl(pipe_in.get(), F_SETPIPE_SZ, kPipeSize) < 0) return absl::OkStatus();

  Descriptor& source = from.descriptor();
  while (true) {
    const IoResult result = Direction::Turn(source.reading()).Perform([&]() -> ssize_t {
      if (source.irregular()) return 0;
      return splice(source.fd(), nullptr, pipe_in.get(), nullptr, kPipeSize, SPLICE_F_NONBLOCK);
    });
    if (result.error != 0 && result.error != EINVAL && result.error != ENOSYS) {
      return from.socket().Error("read", "splice", result.error);
    }
    if (result.count == 0) return absl::OkStatus();
    if (absl::Status status = Drain(pipe_out.get(), result.count, to, copied); !status.ok()) {
      return status;
    }
  }
}

absl::Status WriteCounting(const net::Conn& to, std::string_view data, int64_t& copied) {
  size_t written = 0;
  absl::Status status = to.Write(data, &written);
  copied += static_cast<int64_t>(written);
  return status;
}

}  // namespace

absl::Status EndOfStream(bool unexpected) {
  return absl::OutOfRangeError(unexpected ? "unexpected EOF" : "EOF");
}

absl::Status CopyByReading(const net::Conn& to, ReadFunction read, int64_t& copied) {
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kBufferSize>>();
  while (true) {
    const absl::StatusOr<size_t> count = read(*buffer);
    if (!count.ok() || *count == 0) return count.status();
    if (absl::Status status = WriteCounting(to, {buffer->data(), *count}, copied); !status.ok()) {
      return status;
    }
  }
}

absl::Status CopyConn(const net::Conn& to, const net::Conn& from, int64_t& copied) {
  const SocketConn* sink = AsStreamSocket(to);
  const SocketConn* source = AsStreamSocket(from);
  bool may_splice = sink != nullptr && source != nullptr;
  bool bulk = false;
  const auto read = [&](std::span<char> buffer) -> absl::StatusOr<size_t> {
    if (bulk && std::exchange(may_splice, false)) {
      if (absl::Status status = Splice(*sink, *source, copied); !status.ok()) return status;
    }
    absl::StatusOr<size_t> count = from.Read(buffer);
    bulk = count.ok() && *count == buffer.size();
    return count;
  };
  return CopyByReading(to, read, copied);
}

absl::Status CopyBuffered(const net::Conn& to, net::BufReader& from, int64_t& copied) {
  if (from.Buffered() > 0) {
    absl::Status status = WriteCounting(to, from.Peek(from.Buffered()).value(), copied);
    status.Update(from.Discard(copied));
    if (!status.ok()) return status;
  }
  return CopyConn(to, from.conn(), copied);
}

}  // namespace goro::detail
