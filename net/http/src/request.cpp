// Requests, and the forms of their targets.
#include "goro/net/http/request.hpp"

#include <limits>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "request_access.hpp"
#include "text.hpp"
#include "url_parts.hpp"

namespace goro::http {

Request::Request(std::string_view method, std::string_view url, http::Body body)
    : method_(method), body_(std::move(body)) {
  // Client::Do reports a bad URL.
  detail::RequestAccess::SetUrl(*this, url, std::numeric_limits<size_t>::max()).IgnoreError();
}

Request::Request(goro::Context ctx, std::string_view method, std::string_view url, http::Body body)
    : Request(method, url, std::move(body)) {
  context_ = std::move(ctx);
}

const std::string& Request::Proto() const {
  static const auto* const http10 = new std::string("HTTP/1.0");
  static const auto* const http11 = new std::string("HTTP/1.1");
  return http10_ ? *http10 : *http11;
}

goro::Context Request::Context() const {
  if (context_) return *context_;
  return origin_ != nullptr ? origin_->Context() : Background();
}

void Request::SetBasicAuth(std::string_view user, std::string_view password) {
  header_.Set("Authorization", detail::BasicAuth(user, password));
}

net::Conn Request::Conn() const { return origin_ != nullptr ? origin_->Conn() : net::Conn(); }

net::Addr Request::RemoteAddr() const {
  return origin_ != nullptr ? origin_->Conn().RemoteAddr() : net::Addr();
}

namespace detail {
namespace {

// Reduces an absolute URL to its path and query, which `room` then holds.
[[gnu::noinline]] absl::Status SplitAbsolute(std::string_view url, std::string& host,
                                             std::string& room) {
  absl::StatusOr<UrlParts> parts = ParseUrl(url);
  if (!parts.ok()) return parts.status();
  host = std::move(parts->authority);
  room = std::move(parts->target);
  return absl::OkStatus();
}

}  // namespace

std::string BasicAuth(std::string_view user, std::string_view password) {
  return "Basic " + absl::Base64Escape(absl::StrCat(Absl(user), ":", Absl(password)));
}

absl::Status RequestAccess::Receive(Request& r, const Head& head, size_t max_params,
                                    RequestOrigin& origin) {
  if (r.method_ != head.method) r.method_ = head.method;
  r.http10_ = head.http10;
  r.origin_ = &origin;
  if (head.hosts > 1) return absl::InvalidArgumentError("too many Host headers");
  if (head.hosts == 0 && !head.http10 && head.method != "CONNECT") {
    return absl::InvalidArgumentError("missing required Host header");
  }
  if (!kHostChars.HasAll(r.header_.Get("Host"))) {
    return absl::InvalidArgumentError("malformed Host header");
  }
  return SetUrl(r, head.target, max_params);
}

absl::Status RequestAccess::SetUrl(Request& r, std::string_view url, size_t max_params) {
  r.url_.append(url);
  std::string room;
  if (!url.starts_with('/')) [[unlikely]] {
    if (r.method_ == "CONNECT" && url != "*" && kHostChars.HasAll(url)) {
      r.host_ = std::exchange(url, {});
    } else if (r.method_ != "OPTIONS" || url != "*") {
      if (!SplitAbsolute(url, r.host_, room).ok()) {
        return absl::InvalidArgumentError("malformed request target");
      }
      url = room;
    }
  }
  const size_t question = url.find('?');
  if (!SetPath(r, url.substr(0, question))) {
    return absl::InvalidArgumentError("invalid URL escape in the path");
  }
  if (question == std::string_view::npos) return absl::OkStatus();
  r.raw_query_ = url.substr(question + 1);
  return ParseQueryInto(r.raw_query_, max_params, r.query_);
}

bool RequestAccess::SetPath(Request& r, std::string_view escaped) {
  r.escaped_path_.clear();
  r.escaped_path_.append(escaped);
  r.decoded_ = escaped.find('%') != std::string_view::npos;
  return !r.decoded_ || PathUnescape(escaped, r.path_);
}

void RequestAccess::Recycle(Request& r) {
  for (std::string* text : {&r.url_, &r.escaped_path_, &r.path_, &r.raw_query_, &r.host_}) {
    detail::Recycle(*text);
  }
  r.pattern_.clear();
  if (!r.query_.empty()) r.query_.Clear();
  if (!r.path_values_.empty()) r.path_values_.Clear();
  r.header_.Clear();
  r.body_ = {};
  r.context_.reset();
}

}  // namespace detail
}  // namespace goro::http
