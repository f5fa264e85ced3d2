// The HTTP/1.1 server: a goroutine for each connection.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "absl/status/status.h"
#include "goro/context.hpp"
#include "goro/net.hpp"
#include "goro/net/http/handler.hpp"
#include "goro/net/http/url.hpp"
#include "goro/net/tls.hpp"
#include "goro/time.hpp"

namespace goro::http {
namespace detail {
class ServerState;
}  // namespace detail

// A timeout is any std::chrono::duration, and zero turns it off. A connection that passes one is
// closed.
struct ServerOptions {
  // For a request's whole header: from the accept for the first, TLS handshake included, and from
  // its first byte for later ones.
  goro::detail::Duration read_header_timeout = std::chrono::seconds(10);
  // For the wait between requests.
  goro::detail::Duration idle_timeout = std::chrono::minutes(2);
  // For each read of a request's body, and each write of up to 256 KiB of a response. A transfer
  // that keeps moving may take any time; a handler sets a deadline for all of it on its writer.
  goro::detail::Duration stall_timeout = std::chrono::minutes(1);
  // The request line and header together. More gets 431.
  size_t max_header_bytes = size_t{1} << 20;
  // The fields of a header, and the parameters of a query. More gets 431.
  size_t max_fields = kMaxFields;
  // The parent of each request's context.
  Context base_context{};
  // Given a line about a handler's exception or mistake, or a failed TLS handshake. It is called
  // from many goroutines at once. By default the line goes to stderr.
  std::function<void(std::string_view)> error_log{};
};

// Every method may be called from any goroutine or thread.
//
// A malformed request gets 400 and a close, and never reaches the handler. An exception that leaves
// the handler is logged, and closes that connection with no further response.
class Server {
 public:
  explicit Server(Handler handler, ServerOptions options = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Calls Close, and parks until the handlers have returned, since they may use the caller's
  // variables. It does not wait for those that have hijacked their connection.
  ~Server();

  // Accepts connections until that fails, and then closes `listener`. After Shutdown or Close it
  // returns kCancelled at once, while requests may still be running. It may serve many listeners.
  absl::Status Serve(const net::Listener& listener) const;
  // The same on a new TCP listener.
  absl::Status ListenAndServe(std::string_view address) const;

  // The same, for HTTPS. `listener` is a plain one.
  absl::Status ServeTLS(const net::Listener& listener, tls::Config config) const;
  absl::Status ListenAndServeTLS(std::string_view address, tls::Config config) const;

  // Closes the listeners and the idle connections, and parks until the others have sent their
  // current response and closed. One that has sent nothing yet gets half a second to start. If
  // `ctx` ends first it returns that error, and the requests go on.
  absl::Status Shutdown(const Context& ctx) const;

  // Closes the listeners and all connections, which ends their requests' contexts. It does not
  // wait.
  void Close() const;

 private:
  std::shared_ptr<detail::ServerState> state_;
};

// Each serves with default options, until that fails.
absl::Status Serve(const net::Listener& listener, Handler handler);
absl::Status ListenAndServe(std::string_view address, Handler handler);
absl::Status ListenAndServeTLS(std::string_view address, tls::Config config, Handler handler);

}  // namespace goro::http
