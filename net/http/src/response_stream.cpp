// Buffers, frames and sends a response.
#include "response_stream.hpp"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "goro/net/http/status.hpp"
#include "goro/panic.hpp"
#include "sniff.hpp"
#include "text.hpp"
#include "wire.hpp"

namespace goro::http::detail {
namespace {

constexpr size_t kMostBuffered = size_t{32} << 10;

[[noreturn, gnu::cold]] void ThrowBadCode(int code) {
  throw Panic(absl::StrCat("invalid WriteHeader code ", code));
}

[[gnu::noinline]] std::string FormatDateField(std::time_t time) {
  constexpr std::string_view kDays = "MonTueWedThuFriSatSun";
  constexpr std::string_view kMonths = "JanFebMarAprMayJunJulAugSepOctNovDec";
  // Not with strftime, whose names follow the locale.
  const absl::CivilSecond now = absl::CivilSecond() + time;
  const auto two = [](int number) { return absl::Dec(number, absl::kZeroPad2); };
  return absl::StrCat(
      "Date: ", Absl(kDays.substr(3 * static_cast<size_t>(absl::GetWeekday(now)), 3)), ", ",
      two(now.day()), " ", Absl(kMonths.substr(3 * static_cast<size_t>(now.month() - 1), 3)), " ",
      now.year(), " ", two(now.hour()), ":", two(now.minute()), ":", two(now.second()), " GMT\r\n");
}

}  // namespace

void ResponseStream::Begin(Connection& connection, Terms terms) {
  connection_ = &connection;
  state_ = State();
  state_.terms = terms;
  header_.Clear();
  if (!trailer_.empty()) trailer_.Clear();
  out_.Clear();
  body_.Clear();
  if (!status_.ok()) status_ = absl::OkStatus();
  sender_.SetDeadline(std::nullopt);
}

void ResponseStream::Detach() {
  out_.Recycle();
  body_.Recycle();
}

void ResponseStream::WriteHeader(int code) {
  if (code < 100 || code > 999) ThrowBadCode(code);
  if (state_.code != 0 || connection_->hijacked) {
    return Log("superfluous WriteHeader call for", requests_.request().Path());
  }
  if (code < kStatusOK && code != kStatusSwitchingProtocols) return SendInformational(code);
  state_.code = code;
  state_.bodiless = code < kStatusOK || code == kStatusNoContent || code == kStatusNotModified;
  AppendStatusLine(code);
  AppendFields();
}

void ResponseStream::AppendStatusLine(int code) {
  if (code == kStatusOK && !state_.terms.http10) return out_.Append("HTTP/1.1 200 OK\r\n");
  out_.Append(state_.terms.http10 ? "HTTP/1.0 " : "HTTP/1.1 ");
  out_.AppendNumber(code);
  out_.Append(" ", StatusText(code), kCrlf);
}

void ResponseStream::AppendFields() {
  for (const Field& field : header_) {
    if (!IsToken(field.name)) {
      Log("omitted the invalid header name", field.name);
    } else if (Interpret(field)) {
      AppendField(out_, field);
    }
  }
}

// Notes what a handler's field means to the server. Returns whether to send it as it is.
bool ResponseStream::Interpret(const Field& field) {
  const std::string_view name = field.name;
  if (name == "Content-Type") {
    state_.has_type = true;
  } else if (name == "Content-Encoding") {
    state_.has_type = true;  // The bytes would say nothing of the type.
  } else if (name == "Date") {
    state_.has_date = true;
  } else if (name == "Content-Length") {
    int64_t length = 0;
    if (absl::SimpleAtoi(field.value, &length) && length >= 0) {
      state_.declared = length;
    } else {
      Log("omitted the invalid Content-Length", field.value);
    }
  } else if (name == "Connection") {
    if (AsksToClose(field)) CloseAfter();
    return HasToken(field.value, "upgrade");  // The rest is for Commit to say.
  }
  return !IsFraming(name);
}

[[gnu::noinline]] void ResponseStream::SendInformational(int code) {
  if (state_.terms.http10 || !status_.ok()) return;
  if (code == kStatusContinue) sender_.WithdrawContinue();
  const State before = state_;
  AppendStatusLine(code);
  AppendFields();
  state_ = before;
  out_.Append(kCrlf);
  status_ = sender_.Send(out_.view());
  out_.Clear();
}

const absl::Status& ResponseStream::Write(std::string_view text) {
  if (!status_.ok()) return status_;
  if (state_.code == 0) WriteHeader(kStatusOK);
  if (text.empty()) return status_;
  if (state_.bodiless) return Refuse("http: the response's status code does not allow a body");
  if (state_.declared && text.size() > *state_.declared - state_.written) {
    return Refuse("http: wrote more than the declared Content-Length");
  }
  state_.written += text.size();
  if (body_.size() + text.size() > kMostBuffered) return Spill(text);
  body_.Append(text);
  return status_;
}

const absl::Status& ResponseStream::Flush() {
  if (!status_.ok()) return status_;
  if (state_.code == 0) WriteHeader(kStatusOK);
  return Spill({});
}

// Sends all that is buffered, and then `text` without copying it.
const absl::Status& ResponseStream::Spill(std::string_view text) {
  if (!state_.committed) Commit(false, body_.empty() ? text : body_.view());
  AppendBody();
  if (state_.terms.head_request) text = {};
  const bool chunk = state_.chunked && !text.empty();
  if (chunk) AppendChunkHeader(out_, text.size());
  status_ = sender_.Send(out_.view(), text);
  out_.Clear();
  if (chunk) out_.Append(kCrlf);
  return status_;
}

// Completes the head. `whole` says that the handler has returned.
void ResponseStream::Commit(bool whole, std::string_view sample) {
  state_.committed = true;
  if (sender_.WithdrawContinue() || connection_->server.stopping()) CloseAfter();
  if (!state_.has_date) AppendDate();
  if (!state_.has_type && !sample.empty()) {
    out_.Append("Content-Type: ", SniffContentType(sample), kCrlf);
  }
  if (!state_.bodiless) AppendFraming(whole);
  if (state_.code == kStatusSwitchingProtocols) {
    CloseAfter();  // What follows is not HTTP.
  } else if (!state_.terms.keep_alive) {
    out_.Append("Connection: close\r\n");
  } else if (state_.terms.http10) {
    out_.Append("Connection: keep-alive\r\n");
  }
  out_.Append(kCrlf);
}

void ResponseStream::AppendFraming(bool whole) {
  const Terms& terms = state_.terms;
  if (state_.declared) return AppendContentLength(out_, *state_.declared);
  if (terms.head_request) {
    // A handler that wrote nothing may only have known that it need not.
    if (whole && state_.written > 0) AppendContentLength(out_, state_.written);
  } else if (whole && (trailer_.empty() || terms.http10)) {
    AppendContentLength(out_, state_.written);
  } else if (terms.http10) {
    CloseAfter();  // Nothing else can mark the body's end.
  } else {
    state_.chunked = true;
    out_.Append("Transfer-Encoding: chunked\r\n");
  }
}

void ResponseStream::AppendDate() {
  if (const std::time_t now = std::time(nullptr); now != date_time_) {
    date_field_ = FormatDateField(now);
    date_time_ = now;
  }
  out_.Append(date_field_);
}

void ResponseStream::AppendBody() {
  if (!body_.empty() && !state_.terms.head_request) {
    if (state_.chunked) AppendChunkHeader(out_, body_.size());
    out_.Append(body_.view());
    if (state_.chunked) out_.Append(kCrlf);
  }
  body_.Clear();
}

bool ResponseStream::Finish(bool more) {
  if (!status_.ok()) return false;
  if (state_.code == 0) WriteHeader(kStatusOK);
  if (state_.declared > state_.written && !state_.bodiless && !state_.terms.head_request) {
    Log("the body does not match its Content-Length for", requests_.request().Path());
    CloseAfter();
  }
  if (!state_.committed) Commit(true, body_.view());
  AppendBody();
  if (state_.chunked) AppendLastChunk(out_, trailer_);
  const bool keep_alive = state_.terms.keep_alive;
  return (more && keep_alive ? sender_.Hold(out_.view()) : sender_.Send(out_.view())).ok() &&
         keep_alive;
}

absl::StatusOr<Hijacked> ResponseStream::Hijack() {
  // What follows the answer to CONNECT is a tunnel, and not a body.
  if (requests_.request().Method() == "CONNECT" && state_.written == 0) state_.bodiless = true;
  sender_.WithdrawContinue();
  if (status_.ok()) status_ = state_.code != 0 ? Flush() : sender_.FlushHeld();
  if (!status_.ok()) return status_;
  status_ = absl::FailedPreconditionError("http: connection has been hijacked");
  Hijacked hijacked{connection_->conn, requests_.Surrender()};
  hijacked.conn.SetDeadline({}).IgnoreError();
  connection_->hijacked = true;
  connection_->server.Untrack(connection_->ticket);
  return hijacked;
}

[[gnu::cold]] const absl::Status& ResponseStream::Refuse(std::string_view why) {
  refusal_ = absl::FailedPreconditionError(Absl(why));
  return refusal_;
}

[[gnu::cold]] void ResponseStream::Log(std::string_view what, std::string_view detail) const {
  connection_->server.Log(connection_->conn, absl::StrCat(Absl(what), " ", Quote(detail)));
}

}  // namespace goro::http::detail
