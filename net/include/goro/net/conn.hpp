// A stream connection, and the interface behind it.
#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "goro/detail/ref.hpp"
#include "goro/net/addr.hpp"
#include "goro/net/handle.hpp"
#include "goro/time.hpp"

namespace goro::net {

// Given a descriptor, which stays open for the call. It must not close or keep it, or park.
using ControlFunction = absl::FunctionRef<absl::Status(int fd)>;

// Derive from it to make a kind of Conn of your own, and create one with Conn::Make<T>(args...).
// Each method has the contract of Conn's, and may be called from many goroutines at once. The
// object is destroyed with its last handle, and should then close.
class ConnImpl : public goro::detail::RefCounted {
 public:
  virtual absl::StatusOr<size_t> Read(std::span<char> buffer) = 0;
  // Adds to `written` as the bytes go out.
  virtual absl::Status Write(std::span<const std::string_view> pieces, size_t& written) = 0;
  virtual absl::Status Close() = 0;
  virtual absl::Status SetReadDeadline(TimePoint deadline) = 0;
  virtual absl::Status SetWriteDeadline(TimePoint deadline) = 0;

  // The rest is optional. These two fail with kUnimplemented,
  virtual absl::Status CloseWrite();
  virtual absl::Status Control(ControlFunction function);
  // and these know nothing.
  virtual Addr LocalAddr() { return {}; }
  virtual Addr RemoteAddr() { return {}; }
  virtual absl::Status WaitReadable() { return absl::OkStatus(); }
  virtual bool OnHangup(std::function<void()> callback);
  virtual bool HungUp() { return false; }
};

// A handle to a connection: TCP, a Unix socket, TLS, a Pipe, connected UDP or any ConnImpl. Many
// goroutines and plain threads may use it at once. It closes on Close or with its last handle.
//
// A call that is parked needs its handle: give each goroutine a copy.
class Conn : public Handle<Conn, ConnImpl> {
 public:
  Conn() = default;
  Conn(std::nullptr_t) {}  // NOLINT(*-explicit-*)

  // Parks until there is something to read, and returns how much it stored: 0 at the end of the
  // stream, or if `buffer` is empty. On UDP it reads one datagram, and drops what does not fit.
  absl::StatusOr<size_t> Read(std::span<char> buffer) const { return impl().Read(buffer); }

  // Parks until all of `data` has been handed over. Concurrent writes are never interleaved.
  // `written` receives how much went out, which is less than all only on failure. A peer that has
  // gone is a failure, never a signal.
  absl::Status Write(std::string_view data, size_t* written = nullptr) const {
    return WriteBuffers(std::span(&data, 1), written);
  }

  // As one Write of all the pieces in order, without joining them first.
  absl::Status WriteBuffers(std::span<const std::string_view> pieces,
                            size_t* written = nullptr) const {
    size_t ignored = 0;
    size_t& count = written != nullptr ? *written : ignored;
    count = 0;
    return impl().Write(pieces, count);
  }
  absl::Status WriteBuffers(std::initializer_list<std::string_view> pieces,
                            size_t* written = nullptr) const {
    return WriteBuffers(std::span(pieces.begin(), pieces.size()), written);
  }

  // Parked and later calls, a second Close included, fail with kCancelled. The descriptor is free
  // when it returns. Whoever it wakes may destroy this handle at once.
  absl::Status Close() const { return Conn(*this).impl().Close(); }

  // The peer reads the end of the stream after what has been written. Reading goes on.
  absl::Status CloseWrite() const { return impl().CloseWrite(); }

  [[nodiscard]] Addr LocalAddr() const { return impl().LocalAddr(); }
  [[nodiscard]] Addr RemoteAddr() const { return impl().RemoteAddr(); }

  // From `deadline` on, parked and later calls fail with kDeadlineExceeded, until it is moved.
  // TimePoint{} clears it. Pushing it back is cheap enough to do before each call.
  absl::Status SetDeadline(TimePoint deadline) const {
    absl::Status status = impl().SetReadDeadline(deadline);
    return status.ok() ? impl().SetWriteDeadline(deadline) : status;
  }
  absl::Status SetReadDeadline(TimePoint deadline) const {
    return impl().SetReadDeadline(deadline);
  }
  absl::Status SetWriteDeadline(TimePoint deadline) const {
    return impl().SetWriteDeadline(deadline);
  }

  // Parks as Read would, but takes nothing, so that an idle connection needs no buffer. It fails as
  // Read does on Close and at the read deadline. It may return early: the next Read then parks.
  absl::Status WaitReadable() const { return impl().WaitReadable(); }

  // Runs `callback` once, as a new goroutine, when no more can arrive: the peer has closed, shut
  // down its writing or reset, or Close was called here. That may be so already, and bytes may
  // still be unread. Until then it costs no goroutine and no system call.
  //
  // It replaces the earlier callback, and nullptr only removes that. Returns true if there was one
  // that had not started, and now never will. A callback that holds this Conn keeps it open.
  bool OnHangup(std::function<void()> callback) const {
    return impl().OnHangup(std::move(callback));
  }

  // Whether that has been noticed. It makes no system call on a healthy connection.
  [[nodiscard]] bool HungUp() const { return impl().HungUp(); }

  // Socket options. TCP starts with no delay, and with keep-alive probes after 15 idle seconds. A
  // Conn that has no descriptor fails with kUnimplemented.
  absl::Status SetNoDelay(bool no_delay) const;
  absl::Status SetKeepAlive(bool keep_alive) const;
  absl::Status SetKeepAlivePeriod(goro::detail::Duration idle) const;
  // With 0, Close drops unsent bytes and resets the connection. Negative restores the default.
  absl::Status SetLinger(int seconds) const;
  absl::Status SetReadBuffer(int bytes) const;
  absl::Status SetWriteBuffer(int bytes) const;
  // Calls `function` with the descriptor, for any other option, and returns its result.
  absl::Status Control(ControlFunction function) const { return impl().Control(function); }
};

// Takes over a socket, pipe, terminal or file, even if it fails. It makes the descriptor
// close-on-exec and non-blocking; its duplicates become non-blocking too.
absl::StatusOr<Conn> FromFd(int fd);

// The two ends of a connection in memory. As in Go it has no buffer: a Write parks until Reads have
// taken all of it.
std::pair<Conn, Conn> Pipe();

}  // namespace goro::net

template <>
struct std::hash<goro::net::Conn> {
  size_t operator()(const goro::net::Conn& conn) const { return conn.Hash(); }
};
