// The requests that arrive on a server's connection.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "goro/context.hpp"
#include "goro/mutex.hpp"
#include "goro/net/http/request.hpp"
#include "message_reader.hpp"
#include "sender.hpp"
#include "server_state.hpp"

namespace goro::http::detail {

// It belongs to the connection's goroutine, except that while the handler runs the body belongs to
// its reader, and Close and Context may be called from anywhere.
class RequestStream final : public Receiver, public RequestOrigin, public BodySource {
 public:
  explicit RequestStream(Sender& sender);

  // Receives the first bytes from `connection`, under the deadline that it has.
  absl::Status Attach(const Connection& connection);
  void Detach() { reader_.Recycle(); }

  // Reads the next request's head. The first one on a connection keeps the deadline that it has.
  absl::Status Next(bool first);

  // Ends the request's context, and reads what the handler left of the body if that is little and
  // `discard` is set. Returns whether the next request can be found.
  bool Finish(bool discard);

  void Forget();

  // Whether another request has begun to arrive. The last one's body has been read.
  bool HasMore() { return reader_.SkipToMessage(); }

  // Replaces the stall timeout for this request's body.
  void SetDeadline(TimePoint deadline) { body_deadline_ = deadline; }

  // Stops using the connection, and returns what was read ahead.
  std::string Surrender();

  [[nodiscard]] Request& request() { return request_; }
  [[nodiscard]] const MessageReader& reader() const { return reader_; }

 private:
  enum class Step : uint8_t {
    kLimited,  // The deadline is set.
    kHead,     // It is to be set if the head has not all arrived.
    kBody,     // It is set for each read.
  };

  absl::StatusOr<size_t> Receive(std::span<char> buffer) override;
  goro::Context Context() override;
  [[nodiscard]] const net::Conn& Conn() const override { return connection_->conn; }
  absl::StatusOr<size_t> Read(std::span<char> buffer) override;
  [[nodiscard]] std::optional<uint64_t> Remaining() const override { return reader_.remaining(); }
  [[nodiscard]] const Header* Trailer() const override { return &reader_.trailer(); }
  void Close() override;

  absl::Status PrepareBody();
  void EndContext();

  Sender& sender_;
  const Connection* connection_ = nullptr;
  MessageReader reader_;
  Request request_;
  Step step_ = Step::kLimited;
  std::optional<TimePoint> body_deadline_;
  // Close stores it and then expires the deadline. Receive sets the deadline and then loads it.
  std::atomic<bool> body_closed_{false};

  Mutex mutex_;                           // Guards these two while the handler runs.
  std::optional<CancelContext> context_;  // Made on first use.
  bool surrendered_ = false;
};

}  // namespace goro::http::detail
