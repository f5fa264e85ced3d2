// Servers and raw peers on loopback, for the HTTP tests.
#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "goro/net/http.hpp"
#include "support/runtime_test.hpp"

namespace goro::http::test {

using W = ResponseWriter&;
using R = Request&;

// The value, or an exception that fails the test.
template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline std::string Text(const absl::StatusOr<Response>& response) {
  if (!response.ok()) return response.status().ToString();
  const absl::StatusOr<std::string> text = response->Body().ReadAll();
  return text.ok() ? *text : text.status().ToString();
}

// Bytes that do not repeat soon, so that a lost or doubled piece shows.
inline std::string Noise(size_t size) {
  std::string text(size, '\0');
  for (size_t i = 0; i < size; ++i) text[i] = static_cast<char>(i + (i >> 8) * 7 + (i >> 16));
  return text;
}

// Streams the request's body back as it arrives.
inline void Echo(W w, R r) {
  std::string buffer(size_t{64} << 10, '\0');
  while (true) {
    const absl::StatusOr<size_t> size = r.Body().Read(buffer);
    if (!size.ok() && w.StatusCode() != 0) throw AbortHandler();
    if (!size.ok() || *size == 0 || !w.Write({buffer.data(), *size}).ok()) return;
  }
}

class TestServer {
 public:
  explicit TestServer(Handler handler, ServerOptions options = {},
                      std::optional<tls::Config> tls = std::nullopt)
      : secure_(tls.has_value()), server_(std::move(handler), WithLog(std::move(options))) {
    serving_.Go([this, tls] {
      const absl::Status status =
          tls ? server_.ServeTLS(listener_, *tls) : server_.Serve(listener_);
      EXPECT_EQ(status, absl::CancelledError("http: Server closed"));
    });
  }
  TestServer(const TestServer&) = delete;
  TestServer& operator=(const TestServer&) = delete;
  ~TestServer() {
    server_.Close();
    serving_.Wait();
  }

  [[nodiscard]] const Server& server() const { return server_; }
  [[nodiscard]] const Chan<std::string>& log() const { return log_; }
  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] std::string Url(const std::string& path = "/") const {
    return (secure_ ? "https://" : "http://") + address_ + path;
  }

 private:
  ServerOptions WithLog(ServerOptions options) {
    options.error_log = [log = log_](std::string_view line) { log.TrySend(std::string(line)); };
    return options;
  }

  const bool secure_;
  const Chan<std::string> log_{16};
  const net::Listener listener_ = Must(net::Listen("tcp", "127.0.0.1:0"));
  const std::string address_ = listener_.Addr().String();
  const Server server_;
  WaitGroup serving_;
};

// One end of a connection, which sends and receives exact bytes.
class Peer {
 public:
  explicit Peer(net::Conn conn, std::string buffered = "")
      : conn_(std::move(conn)), buffered_(std::move(buffered)) {}
  explicit Peer(const TestServer& server) : Peer(Must(net::Dial("tcp", server.address()))) {}

  [[nodiscard]] const net::Conn& conn() const { return conn_; }

  Peer& Send(std::string_view text) {
    EXPECT_EQ(conn_.Write(text), absl::OkStatus());
    return *this;
  }

  // Everything up to and including `end`, or to the end of the stream, without Date fields.
  std::string Until(std::string_view end) {
    while ((end.empty() || buffered_.find(end) == std::string::npos) && Fill()) {
    }
    const size_t found = end.empty() ? std::string::npos : buffered_.find(end);
    const size_t size = found == std::string::npos ? buffered_.size() : found + end.size();
    std::string text = buffered_.substr(0, size);
    buffered_.erase(0, size);
    for (size_t at = 0; (at = text.find("\r\nDate: ", at)) != std::string::npos;) {
      text.erase(at, text.find('\r', at + 1) - at);
    }
    return text;
  }
  std::string Head() { return Until("\r\n\r\n"); }
  std::string Rest() { return Until(""); }

 private:
  bool Fill() {
    std::string piece(size_t{16} << 10, '\0');
    const size_t size = conn_.Read(piece).value_or(0);
    buffered_.append(piece, 0, size);
    return size > 0;
  }

  net::Conn conn_;
  std::string buffered_;
};

}  // namespace goro::http::test
