// The twins of the HTTP workloads in go/network.go and go/protocols.go.
#include <algorithm>
#include <goro/net/http.hpp>
#include <memory>

#include "network.hpp"

namespace bench {
namespace {

namespace http = goro::http;
namespace net = goro::net;

constexpr std::string_view kRequest = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";

http::ServeMux Hello() {
  http::ServeMux mux;
  mux.HandleFunc("GET /", [](http::ResponseWriter& w, http::Request& /*request*/) {
    w.Header().Set("Content-Type", "text/plain");
    w.Write("Hello, World!").IgnoreError();
  });
  return mux;
}

absl::Status ServeHello(std::string_view address) {
  return http::Server(Hello()).ListenAndServe(address);
}

// Serves on loopback until the process ends.
net::Listener Start(auto handler) {
  const net::Listener listener = ListenOnLoopback();
  goro::Go([listener, handler = std::move(handler)]() mutable {
    Must(http::Server(std::move(handler)).Serve(listener));
  });
  return listener;
}

// As Read, but the end of the stream is a failure.
size_t ReadSome(const net::Conn& conn, std::span<char> buffer) {
  const size_t count = Must(conn.Read(buffer));
  if (count == 0) throw std::runtime_error("the server closed the connection");
  return count;
}

// What a kept-alive connection holds after its first request.
Result IdleConnectionMemory() {
  constexpr int kN = 5000;
  const net::Listener listener = Start(Hello());
  const int64_t before = ResidentBytes();
  std::vector<net::Conn> conns(kN);
  std::vector<char> reply(1024);
  for (net::Conn& conn : conns) {
    conn = Dial(listener);
    Must(conn.Write(kRequest));
    for (size_t size = 0; !std::string_view(reply.data(), size).ends_with("World!");) {
      size += ReadSome(conn, std::span(reply).subspan(size));
    }
  }
  return {static_cast<double>(ResidentBytes() - before) / kN, "bytes/connection", kN};
}

// Sends 16 requests at a time on each connection. Each reply ends in its only '!'.
Result Pipelined() {
  constexpr int kClients = 16;
  constexpr int64_t kBatches = 400;
  constexpr int kDepth = 16;
  const net::Listener listener = Start(Hello());
  std::string batch;
  for (int i = 0; i < kDepth; ++i) batch += kRequest;
  return PerOp(kClients * kBatches * kDepth, [&] {
    std::atomic<int64_t> answered = 0;
    Each(kClients, [&](int /*id*/) {
      const net::Conn conn = Dial(listener);
      std::vector<char> buffer(16 * kKiB);
      for (int i = 0; i < kBatches; ++i) {
        Must(conn.Write(batch));
        int64_t replies = 0;
        while (replies < kDepth) {
          replies += std::ranges::count(std::span(buffer).first(ReadSome(conn, buffer)), '!');
        }
        answered += replies;
      }
    });
    return answered.load();
  });
}

// Runs the client against the server, with bodies of the given sizes each way.
Result Transfer(int clients, int64_t requests, size_t up, size_t down) {
  constexpr std::string_view kType = "application/octet-stream";
  // The server outlives this call.
  const auto received = std::make_shared<std::atomic<int64_t>>(0);
  const net::Listener listener =
      Start([=, download = std::string(down, '\0')](http::ResponseWriter& w, http::Request& r) {
        if (up > 0) {
          std::vector<char> buffer(64 * kKiB);
          *received += Discard(r.Body(), buffer);
        }
        w.Header().Set("Content-Type", kType);
        w.Header().Set("Content-Length", std::to_string(down));
        w.Write(download).IgnoreError();
      });
  const std::string url = "http://" + listener.Addr().String() + "/";
  const std::string upload(up, '\0');
  http::Client client;
  return PerOp(clients * requests, [&] {
    Each(clients, [&](int /*id*/) {
      std::vector<char> buffer(64 * kKiB);
      for (int64_t i = 0; i < requests; ++i) {
        http::Response response = Must(up > 0 ? client.Post(url, kType, upload) : client.Get(url));
        *received += Discard(response.Body(), buffer);
      }
    });
    return received->load();
  });
}

[[maybe_unused]] const bool kAdded =
    AddServers({{"serve-http", ServeHello}}) &&
    AddWorkloads({
        {"memory_http_idle", IdleConnectionMemory},
        {"http_pipeline_16", Pipelined},
        {"http_get", [] { return Transfer(16, 2000, 0, 13); }},
        {"http_download_1m", [] { return Transfer(4, 400, 0, kMiB); }},
        {"http_upload_1m", [] { return Transfer(4, 400, kMiB, 0); }},
    });

}  // namespace
}  // namespace bench
