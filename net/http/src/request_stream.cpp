// A request's head, body and context, and the deadline for each read.
#include "request_stream.hpp"

#include <chrono>
#include <mutex>

#include "deadline.hpp"
#include "request_access.hpp"
#include "text.hpp"

namespace goro::http::detail {
namespace {

// An unread body is worth this much reading and waiting, to keep its connection.
constexpr uint64_t kMostDiscarded = uint64_t{256} << 10;
constexpr std::chrono::milliseconds kLongestDiscard(500);

absl::Status BodyClosed() { return absl::CancelledError("http: read on closed body"); }

}  // namespace

RequestStream::RequestStream(Sender& sender)
    : sender_(sender), reader_(*this, Parser::ForRequests()), request_("GET", "/") {
  Forget();
}

absl::Status RequestStream::Attach(const Connection& connection) {
  connection_ = &connection;
  surrendered_ = false;
  step_ = Step::kLimited;
  return reader_.Fill();
}

absl::Status RequestStream::Next(bool first) {
  const ServerOptions& options = connection_->server.options();
  step_ = first ? Step::kLimited : Step::kHead;
  absl::Status status =
      reader_.ReadHead({options.max_header_bytes, options.max_fields}, request_.Header());
  if (!status.ok()) return status;
  status = RequestAccess::Receive(request_, reader_.head(), options.max_fields, *this);
  if (!status.ok() || reader_.body_done()) return status;
  return PrepareBody();
}

absl::Status RequestStream::PrepareBody() {
  step_ = Step::kBody;
  body_deadline_.reset();
  body_closed_ = false;
  // A pointer that owns nothing, and so allocates nothing.
  request_.Body() = Body(std::shared_ptr<BodySource>(std::shared_ptr<void>(), this));
  // The client may wait for earlier responses before it sends this body.
  absl::Status status = sender_.FlushHeld();
  const Head& head = reader_.head();
  if (head.has_expect && !head.http10 && status.ok() &&
      HasToken(request_.Header().Get("Expect"), "100-continue")) {
    sender_.OweContinue();
  }
  return status;
}

absl::StatusOr<size_t> RequestStream::Receive(std::span<char> buffer) {
  const net::Conn& conn = connection_->conn;
  if (step_ == Step::kLimited) return conn.Read(buffer);
  const ServerOptions& options = connection_->server.options();
  if (step_ == Step::kHead) {
    if (absl::Status status = sender_.FlushHeld(); !status.ok()) return status;
    LimitReads(conn, DeadlineIn(options.read_header_timeout));
    step_ = Step::kLimited;
    return conn.Read(buffer);
  }
  LimitReads(conn, body_deadline_ ? *body_deadline_ : DeadlineIn(options.stall_timeout));
  if (body_closed_) return BodyClosed();
  absl::StatusOr<size_t> size = conn.Read(buffer);
  if (!size.ok() && body_closed_) return BodyClosed();
  return size;
}

absl::StatusOr<size_t> RequestStream::Read(std::span<char> buffer) {
  if (body_closed_) return BodyClosed();
  if (absl::Status status = sender_.SendContinue(); !status.ok()) return status;
  return reader_.ReadBody(buffer);
}

void RequestStream::Close() {
  if (!body_closed_.exchange(true)) LimitReads(connection_->conn, Now());
}

goro::Context RequestStream::Context() {
  const std::scoped_lock lock(mutex_);
  if (!context_) {
    context_ = WithCancel(connection_->server.options().base_context);
    if (!surrendered_) {
      connection_->conn.OnHangup(context_->cancel);
      if (connection_->conn.HungUp()) context_->cancel();  // Now, and not when the callback runs.
    }
  }
  return context_->ctx;
}

void RequestStream::EndContext() {
  if (!surrendered_) connection_->conn.OnHangup(nullptr);
  context_->cancel();
  context_.reset();
}

bool RequestStream::Finish(bool discard) {
  if (context_) EndContext();
  // A client that was never told to continue may or may not send the body.
  if (sender_.WithdrawContinue() || surrendered_) return false;
  if (reader_.body_done()) return true;
  if (!discard) return false;
  step_ = Step::kLimited;
  LimitReads(connection_->conn, DeadlineIn(kLongestDiscard));
  return reader_.DiscardBody(kMostDiscarded);
}

void RequestStream::Forget() { RequestAccess::Recycle(request_); }

std::string RequestStream::Surrender() {
  const std::scoped_lock lock(mutex_);
  surrendered_ = true;
  body_closed_ = true;
  if (context_) connection_->conn.OnHangup(nullptr);
  return reader_.TakeBuffered();
}

}  // namespace goro::http::detail
