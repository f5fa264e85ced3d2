// TLS 1.2 and 1.3 over any net::Conn, on OpenSSL. Link goro::tls.
//
// A TLS connection is a net::Conn, and full duplex. It differs from a socket in three ways:
//  - The end of the stream is the peer's close_notify. Without one, Read fails with kUnavailable.
//  - Once a Write has failed, even at a deadline, all later ones do: a record may be half sent.
//  - A failed handshake is final. A certificate that is not trusted gives kUnauthenticated.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "goro/net.hpp"

namespace goro::tls {

struct Config {
  // PEM files: our certificate followed by its intermediates, and its key. A server needs them.
  // key_file may be left out if cert_file holds the key too.
  std::string cert_file{};
  std::string key_file{};
  // The PEM roots that the peer's chain must lead to. A client's default is the system's.
  std::string ca_file{};
  // For a client: the name or IP address that the server must prove. By default the host dialled.
  std::string server_name{};
  // Application protocols, best first. If both sides name some and share none, the handshake fails.
  std::vector<std::string> alpn{};
  // For a server: refuse a client that has no certificate under ca_file, which must then be given.
  bool require_client_cert = false;
  // For a client: accept any certificate. Anyone on the path can then read and alter the traffic.
  bool insecure_skip_verify = false;
  // Groups for the key exchange, best first, such as "X25519" and "P-256": Go's CurvePreferences.
  // By default they are those of the system's OpenSSL configuration.
  std::vector<std::string> groups{};

  struct KeyPair {
    std::string cert_file{};
    std::string key_file{};
  };
  // For a server with several names: a client gets the first certificate that covers the name it
  // asks for (SNI), starting with cert_file's, which is also the fallback.
  std::vector<KeyPair> more_certs{};
};

// A Config whose files have been read. That takes milliseconds, so load once for many connections.
// It is cheap to copy, never changes, and may be used by many goroutines at once.
class LoadedConfig {
 public:
  // Fails with kInvalidArgument, naming the file or field at fault.
  static absl::StatusOr<LoadedConfig> Load(const Config& config);

  struct Impl;
  [[nodiscard]] const std::shared_ptr<const Impl>& impl() const { return impl_; }

 private:
  explicit LoadedConfig(std::shared_ptr<const Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<const Impl> impl_;
};

// One side of TLS over `conn`, which closes with it. The handshake runs in Handshake or in the
// first Read or Write, under the connection's deadlines. A client verifies the Config's
// server_name, or `host` if that is empty.
absl::StatusOr<net::Conn> Client(const net::Conn& conn, const Config& config);
absl::StatusOr<net::Conn> Client(const net::Conn& conn, const LoadedConfig& config,
                                 std::string_view host = {});
absl::StatusOr<net::Conn> Server(const net::Conn& conn, const Config& config);
absl::StatusOr<net::Conn> Server(const net::Conn& conn, const LoadedConfig& config);

// A listener whose Accept returns Server connections, and so never waits for a handshake.
absl::StatusOr<net::Listener> Listen(std::string_view network, std::string_view address,
                                     const Config& config, const net::ListenOptions& options = {});
absl::StatusOr<net::Listener> NewListener(const net::Listener& inner, const Config& config);
absl::StatusOr<net::Listener> NewListener(const net::Listener& inner, const LoadedConfig& config);

// Connects and completes the handshake, within `ctx` if there is one.
absl::StatusOr<net::Conn> Dial(std::string_view network, std::string_view address,
                               const Config& config = {});
absl::StatusOr<net::Conn> DialContext(const Context& ctx, std::string_view network,
                                      std::string_view address, const Config& config = {});
absl::StatusOr<net::Conn> DialContext(const Context& ctx, std::string_view network,
                                      std::string_view address, const LoadedConfig& config);

// Completes the handshake if that has not happened, and returns its outcome. If `ctx` ends first,
// the connection is closed. Fails with kInvalidArgument if `conn` is not TLS.
absl::Status Handshake(const net::Conn& conn);
absl::Status Handshake(const Context& ctx, const net::Conn& conn);

// What a handshake settled.
struct ConnectionState {
  std::string version;       // "TLSv1.3"
  std::string cipher;        // "TLS_AES_128_GCM_SHA256"
  std::string alpn;          // Empty if none was agreed.
  std::string server_name;   // What the client asked for; empty for an IP address.
  std::string peer_subject;  // "CN=alice,O=Example"; empty if the peer showed no certificate.
  std::vector<std::string> peer_certificates;  // In PEM, the peer's own first.
};

// Completes the handshake as Handshake does, and describes it.
absl::StatusOr<ConnectionState> State(const net::Conn& conn);

// Whether `conn` was made by this module.
bool IsTls(const net::Conn& conn);

}  // namespace goro::tls
