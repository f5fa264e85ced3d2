// A client's options, and the connections that it keeps for reuse.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "goro/goro.hpp"
#include "goro/net/http/client.hpp"
#include "url_parts.hpp"

namespace goro::http::detail {

// Safe to use from many goroutines. It has no goroutine of its own: a timer and the connections'
// hang-ups remove what has gone stale.
class ConnPool : public std::enable_shared_from_this<ConnPool> {
 public:
  explicit ConnPool(ClientOptions options) : options_(std::move(options)) {}
  ConnPool(const ConnPool&) = delete;
  ConnPool& operator=(const ConnPool&) = delete;
  ~ConnPool() { CloseIdle(); }

  [[nodiscard]] const ClientOptions& options() const { return options_; }

  // The most recently used connection to `origin` that still looks healthy, or nil.
  net::Conn Take(const std::string& origin);
  void Put(const std::string& origin, const net::Conn& conn);
  void CloseIdle();

  absl::StatusOr<net::Conn> Dial(const Context& ctx, const UrlParts& url);

 private:
  struct Idle {
    std::string origin;
    net::Conn conn;
    TimePoint expiry;
  };

  net::Conn Pop(const std::string& origin);
  void Sweep();
  void ArmTimer();
  absl::StatusOr<net::Conn> Secure(const Context& ctx, const net::Conn& conn, const UrlParts& url);

  const ClientOptions options_;

  // Connections are dropped outside it, since closing a TLS one can park.
  Mutex mutex_;
  std::list<Idle> idle_;  // Guarded by `mutex_`. The newest is first.
  Timer timer_;           // Guarded by `mutex_`. Due no later than the oldest's expiry.

  Mutex tls_mutex_;
  std::optional<tls::LoadedConfig> tls_;  // Guarded by `tls_mutex_`. Loaded on first use.
};

}  // namespace goro::http::detail
