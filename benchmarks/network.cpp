// The twins of go/network.go and go/protocols.go that need only sockets.
#include "network.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;
namespace net = goro::net;

absl::Status ServeEcho(const net::Listener& listener) {
  while (true) {
    const absl::StatusOr<net::Conn> accepted = listener.Accept();
    if (!accepted.ok()) return accepted.status();
    goro::Go([conn = *accepted] {
      std::vector<char> buffer(16 * kKiB);
      while (true) {
        conn.SetReadDeadline(goro::Now() + 1min).IgnoreError();
        const size_t count = conn.Read(buffer).value_or(0);
        if (count == 0 || !conn.Write({buffer.data(), count}).ok()) return;
      }
    });
  }
}

absl::Status ListenAndServeEcho(std::string_view address) {
  const absl::StatusOr<net::Listener> listener = net::Listen("tcp", address);
  return listener.ok() ? ServeEcho(*listener) : listener.status();
}

Result TcpEcho(const EchoLoad& load) { return Echo(load, ListenOnLoopback(), Dial); }

Result UdpEcho() {
  constexpr int kClients = 16;
  constexpr int64_t kTrips = 8000;
  const net::PacketConn server = Must(net::ListenPacket("udp", "127.0.0.1:0"));
  goro::Go([server] {
    std::vector<char> buffer(2048);
    while (true) {
      const net::Datagram datagram = Must(server.ReadFrom(buffer));
      Must(server.WriteTo({buffer.data(), datagram.size}, datagram.from));
    }
  });
  return PerOp(kClients * kTrips, [&] {
    std::atomic<int64_t> received = 0;
    Each(kClients, [&](int /*id*/) {
      const net::Conn conn = Must(net::Dial("udp", server.LocalAddr().String()));
      std::string message(64, '\0');
      for (int trip = 0; trip < kTrips; ++trip) {
        Must(conn.Write(message));
        received += static_cast<int64_t>(Must(conn.Read(message)));
      }
    });
    return received.load();
  });
}

// Streams through a proxy that copies one socket to another; an operation is 1 MiB.
Result Relay() {
  constexpr int kN = 2000;
  const net::Listener listener = ListenOnLoopback();
  const net::Conn source = Dial(listener);
  const net::Conn in = Must(listener.Accept());
  const net::Conn out = Dial(listener);
  const net::Conn drain = Must(listener.Accept());
  return PerOp(kN, [&] {
    goro::Go([source] {
      const std::string block(kMiB, '\0');
      for (int i = 0; i < kN; ++i) Must(source.Write(block));
      Must(source.Close());
    });
    goro::Go([in, out] {
      Must(net::Copy(out, in));
      Must(out.Close());
    });
    std::vector<char> buffer(64 * kKiB);
    return Discard(drain, buffer);
  });
}

[[maybe_unused]] const bool kAdded =
    AddServers({{"serve-echo", ListenAndServeEcho}}) &&
    AddWorkloads({
        {"net_echo_1", [] { return TcpEcho({1, 1, 50'000, 64}); }},
        {"net_echo_100", [] { return TcpEcho({100, 1, 1500, 64}); }},
        {"net_echo_5000", [] { return TcpEcho({5000, 1, 30, 64}); }},
        {"net_echo_16k", [] { return TcpEcho({16, 1, 4000, 16 * kKiB}); }},
        {"net_connect", [] { return TcpEcho({8, 1250, 1, 64}); }},
        {"net_udp", UdpEcho},
        {"net_copy", Relay},
    });

}  // namespace

Result Echo(const EchoLoad& load, const net::Listener& listener,
            const std::function<net::Conn(const net::Listener&)>& dial) {
  goro::Go(ServeEcho, listener);
  return PerOp(int64_t{load.clients} * load.dials * load.trips, [&] {
    std::atomic<int64_t> received = 0;
    Each(load.clients, [&](int /*id*/) {
      std::string message(load.size, '\0');
      for (int i = 0; i < load.dials; ++i) {
        const net::Conn conn = dial(listener);
        for (int trip = 0; trip < load.trips; ++trip) {
          Must(conn.Write(message));
          size_t count = 0;
          Must(net::ReadFull(conn, message, &count));
          received += static_cast<int64_t>(count);
        }
        conn.Close().IgnoreError();
      }
    });
    return received.load();
  });
}

}  // namespace bench
