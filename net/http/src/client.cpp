// The client's entry points, and following redirects.
#include "goro/net/http/client.hpp"

#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "conn_pool.hpp"
#include "goro/net/http/status.hpp"
#include "round_trip.hpp"
#include "text.hpp"

namespace goro::http {
namespace {

using detail::Outgoing;

// `GET "http://host/": cause`, with the cause's code and error number.
absl::Status Describe(std::string_view method, std::string_view url, const absl::Status& cause) {
  const std::string verb = detail::IsToken(method) ? std::string(method) : "request";
  absl::Status status(cause.code(),
                      absl::StrCat(verb, " ", detail::Quote(url), ": ", cause.message()));
  cause.ForEachPayload(
      [&](absl::string_view type, const absl::Cord& payload) { status.SetPayload(type, payload); });
  return status;
}

// A URL that could not be parsed, without what may be its password.
std::string_view AfterCredentials(std::string_view url) { return url.substr(url.rfind('@') + 1); }

bool KeepsMethod(int code) {
  return code == kStatusTemporaryRedirect || code == kStatusPermanentRedirect;
}

bool CanFollow(const Outgoing& request, const Response& response) {
  const int code = response.StatusCode();
  if (response.Header().Get("Location").empty()) return false;
  if (KeepsMethod(code)) return request.Text().has_value();
  return code == kStatusMovedPermanently || code == kStatusFound || code == kStatusSeeOther;
}

// Makes `request` the one that `response` asks for.
absl::Status Follow(Outgoing& request, const Response& response) {
  const std::string& location = response.Header().Get("Location");
  absl::StatusOr<detail::UrlParts> next = detail::ParseUrl(location, &request.url);
  if (!next.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("redirect to ", detail::Quote(location), ": ", next.status().message()));
  }
  if (next->origin != request.url.origin) {
    for (const char* name : {"Authorization", "Proxy-Authorization", "Www-Authenticate", "Cookie",
                             "Cookie2", "Host"}) {
      request.header.Del(name);
    }
  } else if (!next->credentials) {
    next->credentials = request.url.credentials;
  }
  request.url = *std::move(next);
  if (!KeepsMethod(response.StatusCode())) {
    if (request.method != "HEAD") request.method = "GET";
    request.body = nullptr;
    for (const char* name :
         {"Content-Type", "Content-Encoding", "Content-Language", "Content-Location", "Expect"}) {
      request.header.Del(name);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Response> SendAndFollow(const std::shared_ptr<detail::ConnPool>& pool,
                                       Outgoing& request) {
  if (absl::Status status = request.Validate(); !status.ok()) return status;
  const ClientOptions& options = pool->options();
  for (int redirects = 0;; ++redirects) {
    absl::StatusOr<Response> response = detail::RoundTrip::Send(pool, request);
    if (!response.ok() || !options.follow_redirects || !CanFollow(request, *response)) {
      return response;
    }
    if (redirects >= options.max_redirects) {
      return absl::ResourceExhaustedError(absl::StrCat("stopped after ", redirects, " redirects"));
    }
    detail::RoundTrip::Skip(*response);
    if (absl::Status status = Follow(request, *response); !status.ok()) return status;
  }
}

}  // namespace

Client::Client(ClientOptions options)
    : pool_(std::make_shared<detail::ConnPool>(std::move(options))) {}

absl::StatusOr<Response> Client::Do(const Request& request) const {
  absl::StatusOr<detail::UrlParts> url = detail::ParseUrl(request.URL());
  if (!url.ok()) return Describe(request.Method(), AfterCredentials(request.URL()), url.status());
  // The context frees its timer with its last handle, which the response's body holds.
  const goro::detail::Duration timeout = pool_->options().timeout;
  Outgoing outgoing{
      .ctx = timeout.positive() ? WithTimeout(request.Context(), timeout).ctx : request.Context(),
      .method = request.Method(),
      .url = *std::move(url),
      .header = request.Header(),
      .body = request.Body().Source()};
  absl::StatusOr<Response> response = SendAndFollow(pool_, outgoing);
  if (!response.ok()) return Describe(outgoing.method, outgoing.url.text, response.status());
  return response;
}

absl::StatusOr<Response> Client::Get(std::string_view url) const { return Do({"GET", url}); }

absl::StatusOr<Response> Client::Head(std::string_view url) const { return Do({"HEAD", url}); }

absl::StatusOr<Response> Client::Post(std::string_view url, std::string_view content_type,
                                      Body body) const {
  Request request("POST", url, std::move(body));
  request.Header().Set("Content-Type", content_type);
  return Do(request);
}

absl::StatusOr<Response> Client::PostForm(std::string_view url, const Params& form) const {
  return Post(url, "application/x-www-form-urlencoded", form.Encode());
}

void Client::CloseIdleConnections() const { pool_->CloseIdle(); }

const Client& DefaultClient() {
  static const auto* const client = new Client;
  return *client;
}

absl::StatusOr<Response> Get(std::string_view url) { return DefaultClient().Get(url); }

absl::StatusOr<Response> Head(std::string_view url) { return DefaultClient().Head(url); }

absl::StatusOr<Response> Post(std::string_view url, std::string_view content_type, Body body) {
  return DefaultClient().Post(url, content_type, std::move(body));
}

absl::StatusOr<Response> PostForm(std::string_view url, const Params& form) {
  return DefaultClient().PostForm(url, form);
}

}  // namespace goro::http
