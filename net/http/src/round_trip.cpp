// Writes a request, reads its response, and decides what becomes of the connection.
#include "round_trip.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "deadline.hpp"
#include "goro/net/http/status.hpp"
#include "text.hpp"
#include "wire.hpp"

namespace goro::http {
namespace detail {
namespace {

constexpr size_t kLargestInlineBody = size_t{16} << 10;  // Any socket's buffer takes this.
constexpr int kMostInformational = 100;
constexpr uint64_t kMostSkipped = uint64_t{16} << 10;
constexpr std::chrono::milliseconds kLongestSkip(100);
constexpr std::chrono::milliseconds kWaitForWriter(50);
constexpr std::chrono::seconds kWaitForContinue(1);

bool MayRepeat(const Outgoing& request) {
  constexpr auto kSafe = std::to_array<std::string_view>({"GET", "HEAD", "OPTIONS", "TRACE"});
  return request.Text() &&
         (std::ranges::count(kSafe, request.method) > 0 || request.header.Has("Idempotency-Key") ||
          request.header.Has("X-Idempotency-Key"));
}

}  // namespace

absl::StatusOr<Response> RoundTrip::Send(const std::shared_ptr<ConnPool>& pool,
                                         const Outgoing& request) {
  // Only one pooled connection is tried: if the request itself is what makes the server close, it
  // should not use up the others.
  for (net::Conn pooled = pool->Take(request.url.origin);; pooled = nullptr) {
    if (absl::Status status = request.ctx.Err(); !status.ok()) return status;
    absl::StatusOr<net::Conn> conn = pooled ? pooled : pool->Dial(request.ctx, request.url);
    if (!conn.ok()) return conn.status();
    auto trip = std::make_shared<RoundTrip>(pool, request, *std::move(conn));
    trip->Write(request);
    Response response;
    const absl::Status status = trip->ReadHead(response);
    if (status.ok()) {
      response.url_ = request.url.text;
      response.body_ = Body(std::move(trip));
      return response;
    }
    const bool stale = pooled && !trip->received_ && absl::IsUnavailable(status);
    if (!stale || !MayRepeat(request)) return trip->Explain(status);
  }
}

void RoundTrip::Skip(Response& response) {
  auto& trip = static_cast<RoundTrip&>(*response.body_.Source());
  if (trip.settled_) return;
  LimitReads(trip.conn_, DeadlineIn(kLongestSkip));
  if (trip.reader_.DiscardBody(kMostSkipped)) trip.Release();
}

RoundTrip::RoundTrip(std::shared_ptr<ConnPool> pool, const Outgoing& request, net::Conn conn)
    : pool_(std::move(pool)),
      ctx_(request.ctx),
      conn_(std::move(conn)),
      reader_(*this, Parser::ForResponses(request.method == "HEAD")),
      origin_(request.url.origin),
      reusable_(std::ranges::none_of(request.header, AsksToClose)) {
  conn_.SetDeadline({}).IgnoreError();
  if (ctx_.Done()) stop_watching_ = AfterFunc(ctx_, [conn = conn_] { conn.Close().IgnoreError(); });
}

RoundTrip::~RoundTrip() {
  // A body that has arrived but was never read need not cost the connection.
  if (has_head_ && reusable_ && !settled_ && reader_.buffered() > 0) {
    LimitReads(conn_, Now());
    if (reader_.DiscardBody(kMostSkipped)) Release();
  }
  Close();
  if (stop_watching_) stop_watching_();
  if (writer_) writer_->done.Recv();
}

void RoundTrip::Write(const Outgoing& request) {
  const std::optional<uint64_t> length = request.Length();
  const std::optional<std::string_view> text = request.Text();
  const bool expects_continue =
      request.body && HasToken(request.header.Get("Expect"), "100-continue");
  Buffer head;
  AppendHead(head, request, length);
  if (text && text->size() <= kLargestInlineBody && !expects_continue) {
    head.Append(*text);
    // After a failure there may still be a response that says why. If not, reading fails too.
    if (!uplink().Write(head.view()).ok()) reusable_ = false;
    return StartHeadTimeout();
  }
  writer_.emplace().body = request.body;
  Go([this, head = std::move(head), length, expects_continue, done = writer_->done] {
    writer_->result = WriteConcurrently(head.view(), length, expects_continue);
    done.Close();
  });
}

BodyResult RoundTrip::WriteConcurrently(std::string_view head, std::optional<uint64_t> length,
                                        bool expects_continue) {
  BodyResult result{{}, uplink().Write(head)};
  if (result.conn.ok() && expects_continue) {
    std::optional<bool> proceed;
    Select(Recv(writer_->proceed, &proceed), Timeout(kWaitForContinue));
    if (!proceed.value_or(true)) result.conn = absl::AbortedError("the body was not wanted");
  }
  if (result.conn.ok()) result = WriteBody(uplink(), *writer_->body, length);
  // After any other failure of the connection there may be a response that says why.
  const absl::Status failure = absl::IsDeadlineExceeded(result.conn) ? result.conn : result.source;
  if (failure.ok()) {
    StartHeadTimeout();
  } else if (!settled_.exchange(true)) {
    {
      const std::scoped_lock lock(mutex_);
      write_failure_ = failure;
    }
    conn_.Close().IgnoreError();
  }
  return result;
}

void RoundTrip::StartHeadTimeout() {
  const std::scoped_lock lock(mutex_);
  if (!has_head_) LimitReads(conn_, DeadlineIn(pool_->options().response_header_timeout));
}

absl::Status RoundTrip::ReadHead(Response& response) {
  const ClientOptions& options = pool_->options();
  const Head& head = reader_.head();
  for (int informational = 0;; ++informational) {
    if (informational > kMostInformational) {
      return absl::ResourceExhaustedError("too many 1xx responses");
    }
    response.header_.Clear();
    absl::Status status =
        reader_.ReadHead({options.max_header_bytes, options.max_fields}, response.header_);
    if (absl::IsDeadlineExceeded(status)) {
      return absl::DeadlineExceededError("timeout awaiting response headers");
    }
    if (!status.ok()) return status;
    if (head.status >= kStatusOK || head.status == kStatusSwitchingProtocols) break;
    if (head.status == kStatusContinue && writer_) writer_->proceed.TrySend(true);
  }
  // A server that answers with success and keeps the connection may still be waiting for the body.
  if (writer_) writer_->proceed.TrySend(head.keep_alive && head.status < kStatusMovedPermanently);
  {
    const std::scoped_lock lock(mutex_);
    has_head_ = true;
    LimitReads(conn_, {});
  }
  response.status_ = head.status;
  const bool upgraded = head.status == kStatusSwitchingProtocols;
  reusable_ = reusable_ && head.keep_alive && !upgraded;
  if (reader_.body_done() && !upgraded) Release();
  return absl::OkStatus();
}

absl::StatusOr<size_t> RoundTrip::Receive(std::span<char> buffer) {
  while (true) {
    // A server may be quiet for as long as the request is still going out.
    const bool patient = in_body_ && writing();
    if (in_body_) LimitReads(conn_, DeadlineIn(pool_->options().stall_timeout));
    absl::StatusOr<size_t> size = conn_.Read(buffer);
    received_ = received_ || size.value_or(0) > 0;
    if (!patient || !absl::IsDeadlineExceeded(size.status()) || conn_.HungUp()) return size;
  }
}

absl::StatusOr<size_t> RoundTrip::Read(std::span<char> buffer) {
  if (reader_.body_done()) return 0;
  if (closed_ || !ctx_.Err().ok()) return Explain({});
  in_body_ = true;
  absl::StatusOr<size_t> size = reader_.ReadBody(buffer);
  in_body_ = false;
  if (!size.ok()) {
    if (!settled_.exchange(true)) conn_.Close().IgnoreError();
    return Explain(size.status());
  }
  if (reader_.body_done()) Release();
  return size;
}

// Whether all of the request went out. The response may overtake the writer's last step.
bool RoundTrip::Wrote() {
  return !writer_ || (Select(Recv(writer_->done), Timeout(kWaitForWriter)) == 0 &&
                      writer_->result.source.ok() && writer_->result.conn.ok());
}

// The response has been read to its end.
void RoundTrip::Release() {
  const bool clean = reusable_ && reader_.buffered() == 0 && Wrote();
  if (settled_.exchange(true)) return;
  const bool context_is_off = !stop_watching_ || stop_watching_();
  if (clean && context_is_off) return pool_->Put(origin_, conn_);
  conn_.Close().IgnoreError();
  StopWriter();
}

bool RoundTrip::writing() const { return writer_ && Select(Recv(writer_->done), Default()) == 1; }

void RoundTrip::StopWriter() {
  if (!writing()) return;
  writer_->proceed.TrySend(false);
  writer_->body->Close();
}

void RoundTrip::Close() {
  closed_ = true;
  if (!settled_.exchange(true)) conn_.Close().IgnoreError();
  StopWriter();
}

// A read fails because somebody closed the connection. Their reason says more.
absl::Status RoundTrip::Explain(absl::Status error) {
  if (absl::Status status = ctx_.Err(); !status.ok()) return status;
  if (closed_) return absl::CancelledError("http: read on closed body");
  const std::scoped_lock lock(mutex_);
  return write_failure_.ok() ? std::move(error) : write_failure_;
}

absl::StatusOr<Hijacked> RoundTrip::Hijack() {
  if (reader_.head().status != kStatusSwitchingProtocols || !Wrote() || settled_.exchange(true)) {
    return absl::FailedPreconditionError("http: the response has no connection to hand over");
  }
  if (stop_watching_ && !stop_watching_()) return ctx_.Err();
  conn_.SetDeadline({}).IgnoreError();
  return Hijacked{conn_, reader_.TakeBuffered()};
}

}  // namespace detail

absl::StatusOr<Hijacked> Response::Hijack() {
  auto* trip = dynamic_cast<detail::RoundTrip*>(body_.Source().get());
  if (trip == nullptr) return absl::FailedPreconditionError("http: the body has been moved away");
  return trip->Hijack();
}

}  // namespace goro::http
