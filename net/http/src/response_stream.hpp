// The server's ResponseWriter.
#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include "buffer.hpp"
#include "goro/net/http/handler.hpp"
#include "request_stream.hpp"
#include "sender.hpp"
#include "server_state.hpp"

namespace goro::http::detail {

// WriteHeader puts the status line and the handler's fields in `out_`. The body then collects in
// `body_` until that is full, flushed or finished. Only then is the head committed: it gets the
// fields that depend on the body and the connection, and can no longer be taken back.
class ResponseStream final : public ResponseWriter {
 public:
  struct Terms {
    bool http10 = false;
    bool head_request = false;
    bool keep_alive = false;
  };

  ResponseStream(Sender& sender, RequestStream& requests) : sender_(sender), requests_(requests) {}

  // Starts a response, and drops the one before.
  void Begin(Connection& connection, Terms terms);
  // Makes this the connection's last response.
  void CloseAfter() { state_.terms.keep_alive = false; }
  // Sends the rest, or holds it if `more` responses follow. Returns whether another one may.
  bool Finish(bool more);
  void Detach();

  [[nodiscard]] bool committed() const { return state_.committed; }

  http::Header& Header() override { return header_; }
  http::Header& Trailer() override { return trailer_; }
  void WriteHeader(int code) override;
  [[nodiscard]] int StatusCode() const override { return state_.code; }
  const absl::Status& Write(std::string_view text) override;
  const absl::Status& Flush() override;
  absl::StatusOr<Hijacked> Hijack() override;
  void SetReadDeadline(TimePoint deadline) override { requests_.SetDeadline(deadline); }
  void SetWriteDeadline(TimePoint deadline) override { sender_.SetDeadline(deadline); }

 private:
  struct State {
    Terms terms;
    int code = 0;
    bool bodiless = false;  // By its status.
    bool has_date = false;
    bool has_type = false;
    bool committed = false;
    bool chunked = false;
    std::optional<uint64_t> declared;  // The handler's Content-Length.
    uint64_t written = 0;
  };

  void AppendStatusLine(int code);
  void AppendFields();
  bool Interpret(const Field& field);
  void SendInformational(int code);
  void Commit(bool whole, std::string_view sample);
  void AppendFraming(bool whole);
  void AppendDate();
  void AppendBody();
  const absl::Status& Spill(std::string_view text);
  const absl::Status& Refuse(std::string_view why);
  void Log(std::string_view what, std::string_view detail) const;

  Sender& sender_;
  RequestStream& requests_;
  Connection* connection_ = nullptr;
  State state_;
  http::Header header_;
  http::Header trailer_;
  Buffer out_;            // Ready for the wire.
  Buffer body_;           // Not yet framed.
  absl::Status status_;   // Why nothing more can be sent.
  absl::Status refusal_;  // Why the last Write was refused.
  std::time_t date_time_ = 0;
  std::string date_field_;  // For `date_time_`.
};

}  // namespace goro::http::detail
