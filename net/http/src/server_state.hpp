// What a server's goroutines share: its handler, its options, and the sockets that it must close.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "goro/chan.hpp"
#include "goro/net.hpp"
#include "goro/net/http/server.hpp"

namespace goro::http::detail {

class ServerState {
 public:
  enum class Phase : uint8_t {
    kNew,     // Nothing has arrived yet.
    kIdle,    // Between requests.
    kActive,  // Only its goroutine leaves this phase.
    kClosed,  // By Shutdown.
  };

  struct Tracked {
    explicit Tracked(net::Conn tracked) : conn(std::move(tracked)) {}

    const net::Conn conn;
    // A connection stores kIdle and then loads `stopping_`, and Shutdown does the reverse. Both are
    // sequentially consistent, so one of them closes it.
    std::atomic<Phase> phase{Phase::kNew};
  };
  using Ticket = std::list<Tracked>::iterator;

  ServerState(Handler handler, ServerOptions options)
      : handler_(std::move(handler)), options_(std::move(options)) {}

  [[nodiscard]] const Handler& handler() const { return handler_; }
  [[nodiscard]] const ServerOptions& options() const { return options_; }
  [[nodiscard]] bool stopping() const { return stopping_; }
  // Closed once the server is stopping and has no connection.
  [[nodiscard]] const Chan<>& drained() const { return drained_; }

  // Both fail once the server is stopping.
  bool AddListener(const net::Listener& listener);
  std::optional<Ticket> Track(const net::Conn& conn);
  void RemoveListener(const net::Listener& listener);
  void Untrack(Ticket ticket);

  // Closes the listeners, and refuses connections from now on.
  void Stop();
  // Closes the connections that are in `phase`, or all of them.
  void CloseConnections(std::optional<Phase> phase);

  // `message` holds no unquoted text of a peer's.
  void Log(const net::Conn& conn, std::string_view message) const;

 private:
  const Handler handler_;
  const ServerOptions options_;
  const Chan<> drained_;
  std::atomic<bool> stopping_{false};  // Written under `mutex_`.

  // Nothing parks under it. It starts a cache line, away from what every request reads.
  alignas(64) std::mutex mutex_;
  std::vector<net::Listener> listeners_;  // Guarded by `mutex_`.
  std::list<Tracked> connections_;        // Guarded by `mutex_`.
};

// One accepted connection. It belongs to its goroutine.
struct Connection {
  ServerState& server;
  const net::Conn conn;
  const ServerState::Ticket ticket;  // Void once hijacked.
  bool hijacked = false;
};

}  // namespace goro::http::detail
