// A TCP proxy that passes on a half-close: `proxy LISTEN_ADDRESS TARGET_ADDRESS`.
#include <goro/goro.hpp>
#include <goro/net.hpp>
#include <iostream>
#include <string>

#include "serve.hpp"

namespace {

using namespace std::chrono_literals;
using goro::net::Conn;

// Resets the connection, so that its peer does not take a broken stream for a whole one.
void Abort(const Conn& conn) {
  conn.SetLinger(0).IgnoreError();
  conn.Close().IgnoreError();
}

// When one side has finished sending, the other is told, and may go on answering.
void Forward(const Conn& to, const Conn& from) {
  if (goro::net::Copy(to, from).ok()) {
    to.CloseWrite().IgnoreError();
  } else {
    Abort(to);
    Abort(from);
  }
}

// Both connections close with their last handle, once both directions have ended.
void Proxy(const Conn& client, const std::string& target) {
  const absl::StatusOr<Conn> server = goro::net::DialTimeout("tcp", target, 10s);
  if (!server.ok()) {
    std::cerr << std::string(server.status().message()) + '\n';
    return Abort(client);
  }
  goro::Go(Forward, *server, client);
  Forward(client, *server);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: proxy LISTEN_ADDRESS TARGET_ADDRESS\n"
                 "   as: proxy 127.0.0.1:7001 127.0.0.1:7000\n";
    return 2;
  }
  return Serve(argv[1], [target = std::string(argv[2])](const Conn& c) { Proxy(c, target); });
}
