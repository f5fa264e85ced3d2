// What ServeMux does with a request: calls its route, redirects it or refuses it.
#include "goro/net/http/mux.hpp"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "goro/net/http/status.hpp"
#include "goro/panic.hpp"
#include "request_access.hpp"
#include "route_tree.hpp"
#include "text.hpp"
#include "url_parts.hpp"

namespace goro::http {
namespace {

using detail::Route;
using detail::RouteTree;
using Kind = detail::Segment::Kind;

// "example.org" for "Example.org:8080".
std::string HostName(std::string_view host) {
  const size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && !host.ends_with(']')) host = host.substr(0, colon);
  return absl::AsciiStrToLower(detail::Absl(host));
}

// Whether `route` matches `path` without a final wildcard taking any of it.
bool MatchesExactly(const Route* route, std::string_view path) {
  if (route == nullptr) return false;
  const std::vector<detail::Segment>& segments = route->pattern.segments;
  return segments.back().kind != Kind::kRest ||
         (path.ends_with('/') && std::cmp_equal(std::ranges::count(path, '/'), segments.size()));
}

// Whether `path`, which found `route`, names a directory without its final slash.
[[gnu::noinline]] bool LacksSlash(const RouteTree& routes, const Route* route,
                                  std::string_view host, std::string_view method,
                                  std::string_view path) {
  if (path.ends_with('/') || MatchesExactly(route, path)) return false;
  const std::string directory = std::string(path) + '/';
  return MatchesExactly(routes.Find(host, method, directory), directory);
}

[[gnu::noinline]] void RedirectToCanonical(const RouteTree& routes, std::string_view host,
                                           ResponseWriter& w, Request& r) {
  std::string url = detail::CleanPath(r.EscapedPath());
  if (LacksSlash(routes, routes.Find(host, r.Method(), url), host, r.Method(), url)) url += '/';
  // Under StripPrefix the client knows a longer path.
  const std::string_view prefix = detail::RequestAccess::Stripped(r);
  url.insert(0, prefix.substr(0, prefix.find_last_not_of('/') + 1));
  if (!r.RawQuery().empty()) absl::StrAppend(&url, "?", r.RawQuery());
  Redirect(w, r, url, kStatusTemporaryRedirect);
}

[[gnu::noinline]] void Refuse(const RouteTree& routes, std::string_view host, ResponseWriter& w,
                              Request& r) {
  const std::string& path = r.EscapedPath();
  std::set<std::string_view> methods;
  routes.CollectMethods(host, path, methods);
  if (!path.ends_with('/')) routes.CollectMethods(host, path + '/', methods);
  if (methods.empty()) return NotFound(w, r);
  std::string allow;
  for (const std::string_view method : methods) allow.append(allow.empty() ? "" : ", ") += method;
  w.Header().Set("Allow", allow);
  Error(w, StatusText(kStatusMethodNotAllowed), kStatusMethodNotAllowed);
}

void SetPathValues(const detail::Pattern& pattern, Request& r) {
  std::string_view path = r.EscapedPath();
  std::string decoded;
  for (const auto& [kind, name] : pattern.segments) {
    std::string_view value = kind == Kind::kRest ? path.substr(1) : detail::TakeSegment(path);
    if (kind == Kind::kLiteral || name.empty()) continue;
    if (value.find('%') != std::string_view::npos) {
      detail::PathUnescape(value, decoded);
      value = decoded;
    }
    r.SetPathValue(name, value);
  }
}

// Returns the route for `r`, or else replies itself.
const Route* Resolve(const RouteTree& routes, ResponseWriter& w, Request& r) {
  const std::string host = routes.has_hosts() ? HostName(r.Host()) : std::string();
  if (detail::RequestAccess::Stripped(r).ends_with('/') && !r.EscapedPath().starts_with('/')) {
    detail::RequestAccess::SetPath(r, '/' + r.EscapedPath());  // StripPrefix took the slash too.
  }
  const std::string_view path = r.EscapedPath();
  if (detail::IsCleanPath(path)) {
    const Route* route = routes.Find(host, r.Method(), path);
    if (!LacksSlash(routes, route, host, r.Method(), path)) {
      if (route == nullptr) Refuse(routes, host, w, r);
      return route;
    }
  } else if (r.Method() == "CONNECT") {
    NotFound(w, r);
    return nullptr;
  }
  RedirectToCanonical(routes, host, w, r);
  return nullptr;
}

}  // namespace

ServeMux::ServeMux() : routes_(std::make_shared<RouteTree>()) {}

void ServeMux::Handle(std::string_view pattern, Handler handler) const {
  absl::StatusOr<detail::Pattern> parsed = detail::Pattern::Parse(pattern);
  const absl::Status status =
      parsed.ok() ? routes_->Add({*std::move(parsed), std::move(handler)}) : parsed.status();
  if (!status.ok()) {
    throw Panic(absl::StrCat("http: pattern ", detail::Quote(pattern), ": ", status.message()));
  }
}

void ServeMux::ServeHTTP(ResponseWriter& w, Request& r) const {
  const Route* route = Resolve(*routes_, w, r);
  if (route == nullptr) return;
  detail::RequestAccess::SetPattern(r, route->pattern.text);
  SetPathValues(route->pattern, r);
  route->handler(w, r);
}

}  // namespace goro::http
