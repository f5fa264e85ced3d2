// Accepting connections, each connection's life, and shutting down.
#include "goro/net/http/server.hpp"

#include <string>
#include <utility>

#include "deadline.hpp"
#include "exchange.hpp"
#include "goro/goro.hpp"
#include "server_state.hpp"
#include "text.hpp"

namespace goro::http {
namespace {

using detail::Connection;
using detail::DeadlineIn;
using detail::ServerState;
using Outcome = detail::Exchange::Outcome;
using Phase = ServerState::Phase;

// A goroutine keeps every page of stack that it has touched, and the parser alone takes two. So a
// connection's goroutine only waits, and gives each spell of work to another, whose stack goes back
// to the P's cache. Its own is of another size, so that it never inherits one of those.
constexpr size_t kConnectionStack = size_t{128} << 10;

constexpr std::chrono::milliseconds kLongestLinger(500);
constexpr std::chrono::milliseconds kGraceForNew(500);

absl::Status ServerClosed() { return absl::CancelledError("http: Server closed"); }

// Closing a socket that has unread input resets it, and the client may then lose our response.
[[gnu::noinline]] void Linger(const net::Conn& conn) {
  detail::LimitWrites(conn, DeadlineIn(kLongestLinger));
  if (!conn.CloseWrite().ok()) return;
  detail::LimitReads(conn, DeadlineIn(kLongestLinger));
  std::string scrap(size_t{16} << 10, '\0');
  while (conn.Read(scrap).value_or(0) > 0) {
  }
}

bool Handshake(const Connection& connection) {
  const absl::Status status = tls::Handshake(connection.conn);
  // Health checks connect and leave, so that is not worth a line.
  if (!status.ok() && !absl::IsCancelled(status) && !connection.conn.HungUp()) {
    connection.server.Log(connection.conn,
                          "TLS handshake error " + detail::Quote(detail::Std(status.message())));
  }
  return status.ok();
}

// Returns f(), run on a goroutine with an ordinary stack. Unlike Run it allocates nothing.
template <class F>
auto OnFullStack(const F& f) {
  decltype(f()) result{};
  WaitGroup running;
  running.Go([&] { result = f(); });
  running.Wait();
  return result;
}

// Returns how the connection is to end.
Outcome ServeRequests(Connection& connection) {
  const net::Conn& conn = connection.conn;
  const ServerOptions& options = connection.server.options();
  conn.SetDeadline(DeadlineIn(options.read_header_timeout)).IgnoreError();
  if (tls::IsTls(conn) && !OnFullStack([&] { return Handshake(connection); })) {
    return Outcome::kClose;
  }
  for (bool first = true; conn.WaitReadable().ok(); first = false) {
    const Outcome outcome =
        OnFullStack([&] { return detail::Exchange::ServeAvailable(connection, first); });
    if (outcome == Outcome::kClose || outcome == Outcome::kLinger) return outcome;
    connection.ticket->phase = Phase::kIdle;
    if (connection.server.stopping()) break;
    if (outcome == Outcome::kIdle) detail::LimitReads(conn, DeadlineIn(options.idle_timeout));
  }
  return Outcome::kClose;
}

void ServeConnection(ServerState& server, ServerState::Ticket ticket) {
  Connection connection{server, ticket->conn, ticket};
  const Outcome outcome = ServeRequests(connection);
  if (connection.hijacked) return;
  if (outcome == Outcome::kLinger) Linger(connection.conn);
  connection.conn.Close().IgnoreError();
  server.Untrack(ticket);
}

absl::Status AcceptAll(const std::shared_ptr<ServerState>& server, const net::Listener& listener) {
  while (true) {
    const absl::StatusOr<net::Conn> conn = listener.Accept();
    if (!conn.ok()) return server->stopping() ? ServerClosed() : conn.status();
    const std::optional<ServerState::Ticket> ticket = server->Track(*conn);
    if (!ticket) return ServerClosed();
    Go({.name = "http connection", .stack_size = kConnectionStack},
       [server, ticket = *ticket] { ServeConnection(*server, ticket); });
  }
}

// These take the state by value, since the Server may be destroyed as soon as it has been closed.
absl::Status ServeOn(const std::shared_ptr<ServerState> server,
                     const absl::StatusOr<net::Listener> listener) {
  if (!listener.ok()) return listener.status();
  // Even for a plain thread the loop is a goroutine, which wakes and spawns without a system call.
  absl::Status status = server->AddListener(*listener)
                            ? Run([&] { return AcceptAll(server, *listener); })
                            : ServerClosed();
  listener->Close().IgnoreError();
  server->RemoveListener(*listener);
  return status;
}

absl::Status ServeTlsOn(const std::shared_ptr<ServerState> server,
                        const absl::StatusOr<net::Listener> listener, tls::Config config) {
  if (!listener.ok()) return listener.status();
  if (config.alpn.empty()) config.alpn = {"http/1.1", "http/1.0"};
  const absl::StatusOr<net::Listener> secure = tls::NewListener(*listener, config);
  if (!secure.ok()) listener->Close().IgnoreError();
  return ServeOn(server, secure);
}

}  // namespace

Server::Server(Handler handler, ServerOptions options)
    : state_(std::make_shared<ServerState>(std::move(handler), std::move(options))) {}

Server::~Server() {
  Close();
  state_->drained().Recv();
}

absl::Status Server::Serve(const net::Listener& listener) const {
  return ServeOn(state_, listener);
}

absl::Status Server::ListenAndServe(std::string_view address) const {
  const std::shared_ptr<ServerState> state = state_;
  return ServeOn(state, net::Listen("tcp", address));
}

absl::Status Server::ServeTLS(const net::Listener& listener, tls::Config config) const {
  return ServeTlsOn(state_, listener, std::move(config));
}

absl::Status Server::ListenAndServeTLS(std::string_view address, tls::Config config) const {
  const std::shared_ptr<ServerState> state = state_;
  return ServeTlsOn(state, net::Listen("tcp", address), std::move(config));
}

absl::Status Server::Shutdown(const Context& ctx) const {
  const std::shared_ptr<ServerState> state = state_;
  state->Stop();
  state->CloseConnections(Phase::kIdle);
  const Chan<>& drained = state->drained();
  Select(Recv(drained), Recv(ctx.Done()), Timeout(kGraceForNew));
  state->CloseConnections(Phase::kNew);
  Select(Recv(drained), Recv(ctx.Done()));
  return Select(Recv(drained), Default()) == 0 ? absl::OkStatus() : ctx.Err();
}

void Server::Close() const {
  const std::shared_ptr<ServerState> state = state_;
  state->Stop();
  state->CloseConnections(std::nullopt);
}

absl::Status Serve(const net::Listener& listener, Handler handler) {
  return Server(std::move(handler)).Serve(listener);
}

absl::Status ListenAndServe(std::string_view address, Handler handler) {
  return Server(std::move(handler)).ListenAndServe(address);
}

absl::Status ListenAndServeTLS(std::string_view address, tls::Config config, Handler handler) {
  return Server(std::move(handler)).ListenAndServeTLS(address, std::move(config));
}

}  // namespace goro::http
