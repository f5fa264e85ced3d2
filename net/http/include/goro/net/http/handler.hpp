// Handlers, what they write to, and the common replies.
#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "goro/net.hpp"
#include "goro/net/http/fields.hpp"
#include "goro/net/http/request.hpp"
#include "goro/time.hpp"

namespace goro::http {

// A connection that HTTP has let go of. It has no deadlines.
struct Hijacked {
  net::Conn conn;
  std::string buffered;  // What the peer sent that was already read from `conn`.
};

// Builds the response to one request. It is valid until the handler returns. One goroutine at a
// time may use it, while another reads the request's body.
//
// Write and Flush return a reference so that the status may be ignored without a warning. It is
// valid until the next call.
class ResponseWriter {
 public:
  ResponseWriter() = default;
  ResponseWriter(const ResponseWriter&) = delete;
  ResponseWriter& operator=(const ResponseWriter&) = delete;
  virtual ~ResponseWriter() = default;

  // Changes after WriteHeader or Write have no effect. The server adds Date and Content-Type unless
  // they are set, and frames the body itself. It honours "Connection: close", and holds the handler
  // to a Content-Length.
  virtual http::Header& Header() = 0;

  // Fields to send after the body, which is then chunked. They may be set until the handler
  // returns.
  virtual http::Header& Trailer() = 0;

  // Sets the status, which is otherwise 200. A second call is logged and ignored, but a 1xx other
  // than 101 is sent at once and does not count. Throws Panic unless `code` is from 100 to 999.
  virtual void WriteHeader(int code) = 0;

  // The status set so far, or 0.
  [[nodiscard]] virtual int StatusCode() const = 0;

  // Appends to the body. Up to 32 KiB are buffered, and get a Content-Length if that is all; beyond
  // that it parks until the client takes them. For HEAD they are dropped. Fails if the client has
  // gone, and with kFailedPrecondition if the status or the Content-Length has no room for `text`.
  virtual const absl::Status& Write(std::string_view text) = 0;

  // For builds of abseil whose view, as from Status::message(), is not the standard one.
  const absl::Status& Write(std::same_as<absl::string_view> auto text) {
    return Write(std::string_view(text.data(), text.size()));
  }

  // Sends the header and what has been written.
  virtual const absl::Status& Flush() = 0;

  // Flushes what has been written, if anything, and hands over the connection. The server no longer
  // reads, writes, closes or waits for it.
  virtual absl::StatusOr<Hijacked> Hijack();

  // Replace the server's timeouts for the rest of this request's body, or of this response.
  // TimePoint{} means none. Call them before starting to read or write on another goroutine.
  virtual void SetReadDeadline(TimePoint /*deadline*/) {}
  virtual void SetWriteDeadline(TimePoint /*deadline*/) {}
};

// Keeps what a handler writes, for tests.
class ResponseRecorder final : public ResponseWriter {
 public:
  http::Header& Header() override { return header_; }
  http::Header& Trailer() override { return trailer_; }
  void WriteHeader(int code) override;
  [[nodiscard]] int StatusCode() const override { return code_; }
  const absl::Status& Write(std::string_view text) override;
  const absl::Status& Flush() override { return Write({}); }

  [[nodiscard]] const std::string& Body() const { return body_; }

 private:
  http::Header header_;
  http::Header trailer_;
  std::string body_;
  int code_ = 0;
  absl::Status ok_;
};

template <class F>
concept HandlerFunction = std::is_void_v<std::invoke_result_t<F&, ResponseWriter&, Request&>>;

// Any callable of the shape void(ResponseWriter&, Request&), which is copied or moved in; use
// std::ref to share one. Copies of a Handler share it. It is called from many goroutines at once.
class Handler {
 public:
  template <class F>
    requires(!std::same_as<F, Handler>) && HandlerFunction<F>
  Handler(F function)  // NOLINT(*-explicit-*)
      : function_(std::make_shared<F>(std::move(function))),
        call_([](void* stored, ResponseWriter& w, Request& r) {
          (*static_cast<F*>(stored))(w, r);
        }) {}

  void operator()(ResponseWriter& w, Request& r) const { call_(function_.get(), w, r); }

 private:
  std::shared_ptr<void> function_;
  void (*call_)(void*, ResponseWriter&, Request&);
};

// Like any exception from a handler it closes the connection, so that the client sees a failure.
// Unlike the others it is not logged.
class AbortHandler : public std::exception {
 public:
  [[nodiscard]] const char* what() const noexcept override { return "http: abort Handler"; }
};

// Replies with `code`, and `message` as a line of plain text.
void Error(ResponseWriter& w, std::string_view message, int code);
void Error(ResponseWriter& w, std::same_as<absl::string_view> auto message, int code) {
  Error(w, std::string_view(message.data(), message.size()), code);
}

// Replies with 404.
void NotFound(ResponseWriter& w, Request& r);

// Replies with `code`, a 3xx, and sends the client to `url`, which may be relative.
void Redirect(ResponseWriter& w, const Request& r, std::string_view url, int code);

// Calls `handler` with `prefix` removed from the request's path, or replies with 404 if the path
// does not begin with it.
Handler StripPrefix(std::string_view prefix, Handler handler);

}  // namespace goro::http
