// Tracks a server's listeners and connections.
#include "server_state.hpp"

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "text.hpp"

namespace goro::http::detail {

bool ServerState::AddListener(const net::Listener& listener) {
  const std::scoped_lock lock(mutex_);
  if (!stopping_) listeners_.push_back(listener);
  return !stopping_;
}

void ServerState::RemoveListener(const net::Listener& listener) {
  const std::scoped_lock lock(mutex_);
  std::erase(listeners_, listener);
}

std::optional<ServerState::Ticket> ServerState::Track(const net::Conn& conn) {
  const std::scoped_lock lock(mutex_);
  if (stopping_) return std::nullopt;
  return connections_.emplace(connections_.end(), conn);
}

void ServerState::Untrack(Ticket ticket) {
  std::unique_lock lock(mutex_);
  connections_.erase(ticket);  // The caller has a handle too, so this closes nothing.
  const bool last = stopping_ && connections_.empty();
  lock.unlock();
  if (last) drained_.Close();
}

void ServerState::Stop() {
  std::unique_lock lock(mutex_);
  const bool empty = !stopping_.exchange(true) && connections_.empty();
  const std::vector<net::Listener> listeners = listeners_;
  lock.unlock();
  for (const net::Listener& listener : listeners) listener.Close().IgnoreError();
  if (empty) drained_.Close();
}

void ServerState::CloseConnections(std::optional<Phase> phase) {
  std::vector<net::Conn> chosen;
  {
    const std::scoped_lock lock(mutex_);
    for (Tracked& tracked : connections_) {
      Phase expected = phase.value_or(Phase::kClosed);
      if (!phase || tracked.phase.compare_exchange_strong(expected, Phase::kClosed)) {
        chosen.push_back(tracked.conn);
      }
    }
  }
  for (const net::Conn& conn : chosen) conn.Close().IgnoreError();
}

void ServerState::Log(const net::Conn& conn, std::string_view message) const {
  const std::string line =
      absl::StrCat("http: serving ", Quote(conn.RemoteAddr().String()), ": ", Absl(message));
  if (options_.error_log) {
    options_.error_log(line);
  } else {
    std::fputs((line + '\n').c_str(), stderr);
  }
}

}  // namespace goro::http::detail
