// A Config in OpenSSL's form.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "goro/net/tls.hpp"
#include "openssl.hpp"

namespace goro::tls {

struct LoadedConfig::Impl {
  // A session for one side, with no transport yet. It must not outlive this object.
  [[nodiscard]] absl::StatusOr<Owned<SSL>> NewClient(std::string_view host) const;
  [[nodiscard]] absl::StatusOr<Owned<SSL>> NewServer() const;

  // Whether it has what a server needs.
  [[nodiscard]] absl::Status CheckForServer() const;

  Config config;
  std::string alpn;                      // As on the wire.
  std::vector<Owned<SSL_CTX>> contexts;  // One for each certificate, and at least one.
};

}  // namespace goro::tls
