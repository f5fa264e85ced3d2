// The ways to get a TLS connection: wrapping, listening and dialling.
#include "goro/net/tls.hpp"

#include <utility>

#include "absl/strings/ascii.h"
#include "config.hpp"
#include "status.hpp"
#include "tls_conn.hpp"

namespace goro::tls {
namespace {

class TlsListener final : public net::ListenerImpl {
 public:
  TlsListener(const net::Listener& inner, LoadedConfig config)
      : inner_(inner), config_(std::move(config)) {}

  absl::StatusOr<net::Conn> Accept() override {
    const absl::StatusOr<net::Conn> conn = inner_.Accept();
    return conn.ok() ? Server(*conn, config_) : conn;
  }
  absl::Status Close() override { return inner_.Close(); }
  net::Addr Addr() override { return inner_.Addr(); }
  absl::Status SetDeadline(TimePoint deadline) override { return inner_.SetDeadline(deadline); }
  absl::Status Control(net::ControlFunction function) override { return inner_.Control(function); }

 private:
  const net::Listener inner_;
  const LoadedConfig config_;
};

absl::StatusOr<net::Conn> Wrap(const net::Conn& conn, const LoadedConfig& config,
                               absl::StatusOr<Owned<SSL>> ssl) {
  if (!conn) return absl::InvalidArgumentError("tls: nil connection");
  if (!ssl.ok()) return ssl.status();
  return net::Conn::Make<TlsConn>(conn, config, *std::move(ssl));
}

// The result of `use` on the loaded form of `config`.
template <class Use>
std::invoke_result_t<Use, const LoadedConfig&> WithLoaded(const Config& config, Use use) {
  const absl::StatusOr<LoadedConfig> loaded = LoadedConfig::Load(config);
  if (!loaded.ok()) return loaded.status();
  return use(*loaded);
}

absl::Status NotTls() { return absl::InvalidArgumentError("tls: not a TLS connection"); }

}  // namespace

absl::StatusOr<net::Conn> Client(const net::Conn& conn, const LoadedConfig& config,
                                 std::string_view host) {
  return Wrap(conn, config, config.impl()->NewClient(host));
}

absl::StatusOr<net::Conn> Client(const net::Conn& conn, const Config& config) {
  return WithLoaded(config, [&](const LoadedConfig& loaded) { return Client(conn, loaded); });
}

absl::StatusOr<net::Conn> Server(const net::Conn& conn, const LoadedConfig& config) {
  return Wrap(conn, config, config.impl()->NewServer());
}

absl::StatusOr<net::Conn> Server(const net::Conn& conn, const Config& config) {
  return WithLoaded(config, [&](const LoadedConfig& loaded) { return Server(conn, loaded); });
}

absl::StatusOr<net::Listener> NewListener(const net::Listener& inner, const LoadedConfig& config) {
  if (!inner) return absl::InvalidArgumentError("tls: nil listener");
  if (absl::Status status = config.impl()->CheckForServer(); !status.ok()) return status;
  return net::Listener::Make<TlsListener>(inner, config);
}

absl::StatusOr<net::Listener> NewListener(const net::Listener& inner, const Config& config) {
  return WithLoaded(config, [&](const LoadedConfig& loaded) { return NewListener(inner, loaded); });
}

absl::StatusOr<net::Listener> Listen(std::string_view network, std::string_view address,
                                     const Config& config, const net::ListenOptions& options) {
  return WithLoaded(config, [&](const LoadedConfig& loaded) {
    const absl::StatusOr<net::Listener> inner = net::Listen(network, address, options);
    return inner.ok() ? NewListener(*inner, loaded) : inner;
  });
}

absl::StatusOr<net::Conn> DialContext(const Context& ctx, std::string_view network,
                                      std::string_view address, const LoadedConfig& config) {
  const absl::StatusOr<net::Conn> inner = net::DialContext(ctx, network, address);
  if (!inner.ok()) return inner.status();
  const absl::StatusOr<net::HostPort> parts =
      net::SplitHostPort(detail::ToStd(absl::StripAsciiWhitespace(detail::ToAbsl(address))));
  std::string host;  // A path names no host.
  if (parts.ok()) host = parts->host.empty() ? inner->RemoteAddr().Host() : parts->host;
  absl::StatusOr<net::Conn> conn = Client(*inner, config, host);
  const absl::Status status = conn.ok() ? Handshake(ctx, *conn) : conn.status();
  if (status.ok()) return conn;
  return detail::Prefixed(std::string("dial ").append(network).append(" ").append(address), status);
}

absl::StatusOr<net::Conn> DialContext(const Context& ctx, std::string_view network,
                                      std::string_view address, const Config& config) {
  return WithLoaded(config, [&](const LoadedConfig& loaded) {
    return DialContext(ctx, network, address, loaded);
  });
}

absl::StatusOr<net::Conn> Dial(std::string_view network, std::string_view address,
                               const Config& config) {
  return tls::DialContext(Background(), network, address, config);
}

absl::Status Handshake(const net::Conn& conn) {
  auto* impl = conn.As<TlsConn>();
  return impl != nullptr ? impl->Handshake() : NotTls();
}

absl::Status Handshake(const Context& ctx, const net::Conn& conn) {
  if (!ctx.Done() || !IsTls(conn)) return Handshake(conn);
  const StopFunc stop = AfterFunc(ctx, [conn] { conn.Close().IgnoreError(); });
  absl::Status status = Handshake(conn);
  return stop() ? status : detail::Prefixed("tls: handshake", detail::ContextError(ctx.Err()));
}

absl::StatusOr<ConnectionState> State(const net::Conn& conn) {
  auto* impl = conn.As<TlsConn>();
  if (impl == nullptr) return NotTls();
  return impl->State();
}

bool IsTls(const net::Conn& conn) { return conn.As<TlsConn>() != nullptr; }

}  // namespace goro::tls
