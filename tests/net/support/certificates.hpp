// Certificates for the tests, which the openssl program makes when they are first wanted.
#pragma once

#include <string>

#include "connections.hpp"
#include "goro/net/tls.hpp"

namespace goro::test {

// The path of NAME.pem or NAME.key, where NAME is
//   ca        the root of all but the last
//   server    for localhost and 127.0.0.1, followed by the intermediate that signed it
//   other     for *.other.test
//   expired   for localhost, long ago
//   client    CN=alice
//   stranger  for localhost, signed by itself
std::string Pem(const std::string& file);

// Shows the certificate `name`.
tls::Config Showing(const std::string& name);
// Trusts the root, and expects `server_name`.
tls::Config Expecting(const std::string& server_name = "localhost");

// TLS over `ends`, before the handshake.
Ends Secure(const Ends& ends, const tls::Config& client = Expecting(),
            const tls::Config& server = Showing("server"));

// Runs the handshake on both ends at once, and returns the client's outcome and the server's.
std::pair<absl::Status, absl::Status> ShakeHands(const Ends& ends);

}  // namespace goro::test
