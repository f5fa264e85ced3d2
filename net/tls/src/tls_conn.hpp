// The Conn that joins a Session to the Conn beneath it.
//
// A reader and a writer each hold a turn while they wait for the network, and take the session's
// lock only to decrypt or encrypt. So neither holds up the other. The handshake comes before both,
// and has the connection to itself.
//
// Lock order: handshake_turn_, read_turn_, write_turn_, mutex_.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "goro/mutex.hpp"
#include "goro/net/tls.hpp"
#include "session.hpp"

namespace goro::tls {

class TlsConn final : public net::ConnImpl {
 public:
  TlsConn(const net::Conn& inner, LoadedConfig config, Owned<SSL> ssl)
      : inner_(inner), config_(std::move(config)), session_(std::move(ssl)) {}
  TlsConn(const TlsConn&) = delete;
  TlsConn& operator=(const TlsConn&) = delete;
  ~TlsConn() override;

  absl::Status Handshake();
  absl::StatusOr<ConnectionState> State();

  absl::StatusOr<size_t> Read(std::span<char> buffer) override;
  absl::Status Write(std::span<const std::string_view> pieces, size_t& written) override;
  absl::Status WaitReadable() override;
  absl::Status Close() override;
  absl::Status CloseWrite() override;

  absl::Status SetReadDeadline(TimePoint when) override { return inner_.SetReadDeadline(when); }
  absl::Status SetWriteDeadline(TimePoint when) override { return inner_.SetWriteDeadline(when); }
  absl::Status Control(net::ControlFunction function) override { return inner_.Control(function); }
  net::Addr LocalAddr() override { return inner_.LocalAddr(); }
  net::Addr RemoteAddr() override { return inner_.RemoteAddr(); }
  bool OnHangup(std::function<void()> callback) override {
    return inner_.OnHangup(std::move(callback));
  }
  bool HungUp() override { return inner_.HungUp(); }

 private:
  using InputBuffer = std::array<char, size_t{64} * 1024>;

  // Fails after Close. Otherwise it makes sure of the handshake.
  absl::Status Begin();
  absl::Status RunHandshake();
  // Reads the network once, and gives that to the session. The caller has the read turn.
  absl::Status Receive();
  // Sends what a read has produced, unless a writer will.
  absl::Status Answer(bool failed);

  // The callers of the rest have the write turn. A failure sticks.
  void Encrypt(std::string_view data);
  absl::Status Flush();
  absl::Status SayGoodbye();

  const net::Conn inner_;
  const LoadedConfig config_;  // The session's callbacks use it.
  std::atomic<bool> closed_{false};
  std::atomic<bool> established_{false};  // Its release store publishes the handshake's writes.

  Mutex handshake_turn_;
  absl::Status handshake_failure_;  // Under handshake_turn_.

  Mutex read_turn_;
  std::unique_ptr<InputBuffer> input_;  // Under read_turn_. An idle connection has none.

  Mutex write_turn_;
  // Under write_turn_.
  absl::Status write_failure_;
  std::string sending_;
  bool said_goodbye_ = false;

  Mutex mutex_;
  Session session_;  // Under mutex_.
};

}  // namespace goro::tls
