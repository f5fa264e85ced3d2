// The HTTP/1.1 client.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "goro/context.hpp"
#include "goro/net.hpp"
#include "goro/net/http/body.hpp"
#include "goro/net/http/handler.hpp"
#include "goro/net/http/request.hpp"
#include "goro/net/http/url.hpp"
#include "goro/net/tls.hpp"
#include "goro/time.hpp"

namespace goro::http {
namespace detail {
class ConnPool;
class RoundTrip;
}  // namespace detail

// A status and header, and a body that is still to be read. The connection returns to the pool when
// the body has been read to its end. Destroying the response before that closes it.
class Response {
 public:
  [[nodiscard]] int StatusCode() const { return status_; }
  [[nodiscard]] const http::Header& Header() const { return header_; }
  [[nodiscard]] http::Body& Body() { return body_; }
  [[nodiscard]] const http::Body& Body() const { return body_; }
  // The URL that answered, after redirects, without any user name and password.
  [[nodiscard]] const std::string& URL() const { return url_; }

  // After a 101, hands over the connection, once. Otherwise it is kFailedPrecondition.
  absl::StatusOr<Hijacked> Hijack();

 private:
  friend detail::RoundTrip;
  Response() = default;

  int status_ = 0;
  http::Header header_;
  http::Body body_;
  std::string url_;
};

// A timeout is any std::chrono::duration, and zero turns it off. Passing one is kDeadlineExceeded.
struct ClientOptions {
  // For a whole request: its redirects, and reading the body.
  goro::detail::Duration timeout = std::chrono::seconds(0);
  // For resolving, connecting and the TLS handshake.
  goro::detail::Duration dial_timeout = std::chrono::seconds(30);
  // For each write of up to 256 KiB of a request and, once that is sent, each read of the
  // response's body. Turn it off for a stream that may be quiet for longer.
  goro::detail::Duration stall_timeout = std::chrono::minutes(5);
  // From the end of the request to the end of the response's header.
  goro::detail::Duration response_header_timeout = std::chrono::minutes(5);
  // An unused connection is closed after this long, or when there are more than these many.
  goro::detail::Duration idle_timeout = std::chrono::seconds(90);
  size_t max_idle_per_host = 128;
  size_t max_idle = 512;
  // When false, a redirect is returned like any other response.
  bool follow_redirects = true;
  // Past each of these a request fails with kResourceExhausted.
  int max_redirects = 10;
  size_t max_header_bytes = size_t{1} << 20;
  size_t max_fields = kMaxFields;
  // For https. By default servers are verified against the system's roots.
  tls::Config tls{};
  // Connects to "host:port" in place of TCP: to a Unix socket, say. TLS goes on top.
  std::function<absl::StatusOr<net::Conn>(const Context&, std::string_view address)> dial{};
};

// Copies share one pool of connections, and any number of goroutines may use them at once. It uses
// no proxy, keeps no cookies and does not decompress.
class Client {
 public:
  explicit Client(ClientOptions options = {});
  // There are no moves, so that a moved-from client stays usable.
  Client(const Client&) = default;
  Client& operator=(const Client&) = default;
  ~Client() = default;

  // Sends `request`, and parks until the response's header is there. A status such as 404 is not an
  // error. When the request's context ends, this call or the body's next Read returns its error.
  //
  // The body is sent while the response is read. One that is not text is read on another goroutine;
  // a failed call, or the response's destructor, closes it and waits for a Read in progress.
  //
  // A pooled connection that turns out to be closed is replaced if repeating the request is safe:
  // it is GET, HEAD, OPTIONS or TRACE or has an Idempotency-Key, and any body is text.
  //
  // 301, 302 and 303 are followed with GET (or HEAD) and no body. 307 and 308 repeat the request,
  // and are returned if its body is not text. Authorization and Cookie are dropped as soon as the
  // scheme, host or port changes.
  absl::StatusOr<Response> Do(const Request& request) const;

  absl::StatusOr<Response> Get(std::string_view url) const;
  absl::StatusOr<Response> Head(std::string_view url) const;
  absl::StatusOr<Response> Post(std::string_view url, std::string_view content_type,
                                Body body) const;
  absl::StatusOr<Response> PostForm(std::string_view url, const Params& form) const;

  // Closes the pool's unused connections, as dropping the last copy and its responses does.
  void CloseIdleConnections() const;

 private:
  std::shared_ptr<detail::ConnPool> pool_;
};

// A client with default options, shared by the whole process, and shorthands for using it.
const Client& DefaultClient();
absl::StatusOr<Response> Get(std::string_view url);
absl::StatusOr<Response> Head(std::string_view url);
absl::StatusOr<Response> Post(std::string_view url, std::string_view content_type, Body body);
absl::StatusOr<Response> PostForm(std::string_view url, const Params& form);

}  // namespace goro::http
