// One request and its response, on one connection.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "conn_pool.hpp"
#include "goro/goro.hpp"
#include "goro/net/http/client.hpp"
#include "message_reader.hpp"
#include "request_writer.hpp"

namespace goro::http::detail {

// What a RoundTrip shares with the goroutine that writes its body.
struct BodyWriter {
  std::shared_ptr<BodySource> body;
  Chan<bool> proceed{1};  // The server's answer to "Expect: 100-continue".
  Chan<> done;            // Closed after `result` is set, when the goroutine ends.
  BodyResult result;
};

// It lives on as the response's body. A small request is written before the response is read. A
// large or streamed one has a writer goroutine, since the server may answer before it has read it
// all, or stop reading until its answer is read.
class RoundTrip final : public BodySource, public Receiver {
 public:
  // Sends `request` on a pooled or new connection, and reads the response's head.
  static absl::StatusOr<Response> Send(const std::shared_ptr<ConnPool>& pool,
                                       const Outgoing& request);

  // Reads a short body that nobody wants, to save its connection.
  static void Skip(Response& response);

  RoundTrip(std::shared_ptr<ConnPool> pool, const Outgoing& request, net::Conn conn);
  ~RoundTrip() override;

  absl::StatusOr<Hijacked> Hijack();

 private:
  absl::StatusOr<size_t> Receive(std::span<char> buffer) override;
  absl::StatusOr<size_t> Read(std::span<char> buffer) override;
  [[nodiscard]] std::optional<uint64_t> Remaining() const override { return reader_.remaining(); }
  [[nodiscard]] const Header* Trailer() const override { return &reader_.trailer(); }
  void Close() override;

  [[nodiscard]] Uplink uplink() const { return {conn_, pool_->options().stall_timeout}; }
  void Write(const Outgoing& request);
  BodyResult WriteConcurrently(std::string_view head, std::optional<uint64_t> length,
                               bool expects_continue);
  void StartHeadTimeout();
  absl::Status ReadHead(Response& response);
  bool Wrote();
  void Release();
  [[nodiscard]] bool writing() const;
  void StopWriter();
  absl::Status Explain(absl::Status error);

  const std::shared_ptr<ConnPool> pool_;
  const Context ctx_;
  const net::Conn conn_;
  MessageReader reader_;
  StopFunc stop_watching_;  // Nil if the context cannot end.
  std::optional<BodyWriter> writer_;
  const std::string origin_;
  bool reusable_;
  bool in_body_ = false;   // During the user's Read.
  bool received_ = false;  // Any byte at all.

  // Whoever sets it decides the connection's fate: closed, pooled or handed over.
  std::atomic<bool> settled_{false};
  std::atomic<bool> closed_{false};

  Mutex mutex_;
  bool has_head_ = false;       // Guarded by `mutex_`.
  absl::Status write_failure_;  // Guarded by `mutex_`. Why the writer closed the connection.
};

}  // namespace goro::http::detail
