// The address of one end of a connection.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace goro::net {

// An IP address with a port, the path of a Unix socket, or a plain name. It is a value. An IPv4
// peer of a socket that serves both families appears as IPv4.
class Addr {
 public:
  // No address: it tests false, and prints as the empty string.
  Addr() = default;

  // An address that is only a name, for a Conn that is no socket.
  static Addr Named(std::string name);

  // "127.0.0.1:80", "[fe80::1%eth0]:80", "/run/app.sock" or "@abstract".
  [[nodiscard]] std::string String() const;
  // The same without the port and the brackets.
  [[nodiscard]] std::string Host() const;
  // 0 unless this is an IP address.
  [[nodiscard]] int Port() const { return port_; }

  explicit operator bool() const { return kind_ != Kind::kNone; }
  friend bool operator==(const Addr&, const Addr&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Addr& addr);

  [[nodiscard]] size_t Hash() const;
  template <class H>
  friend H AbslHashValue(H state, const Addr& addr) {
    return H::combine(std::move(state), addr.Hash());
  }

 private:
  friend class SocketAddress;
  enum class Kind : uint8_t { kNone, kIp4, kIp6, kUnix, kNamed };

  std::string name_;
  std::array<unsigned char, 16> ip_{};  // IPv4 uses the first four.
  uint32_t zone_ = 0;
  uint16_t port_ = 0;
  Kind kind_ = Kind::kNone;
};

struct HostPort {
  std::string host;
  std::string port;
};

// Splits "host:port" or "[host]:port". Fails with kInvalidArgument.
absl::StatusOr<HostPort> SplitHostPort(std::string_view address);

// The reverse: it adds brackets to a host that has a colon.
std::string JoinHostPort(std::string_view host, std::string_view port);

}  // namespace goro::net

template <>
struct std::hash<goro::net::Addr> {
  size_t operator()(const goro::net::Addr& addr) const { return addr.Hash(); }
};
