// Routing requests to handlers by method, host and path.
#pragma once

#include <memory>
#include <string_view>

#include "goro/net/http/handler.hpp"

namespace goro::http {
namespace detail {
class RouteTree;
}  // namespace detail

// A handler that calls the one whose pattern matches. Copies share their routes, and routes may be
// added while it serves.
//
// A pattern is "[METHOD ][HOST]/[PATH]", as in Go 1.22:
//   "/index.html"           that path, for any method and host
//   "GET /items/{id}"       GET and HEAD; the wildcard matches one segment
//   "/files/{path...}"      the wildcard matches the rest
//   "/static/"              every path below
//   "example.org/{$}"       only "/" on that host, with any port and letter case
//
// Of two patterns that match, the more specific wins: the one that matches a subset of the other's
// requests, or that has a host when the other has none. With no match the reply is 404, or 405 with
// Allow if another method would match. A path with ".", ".." or "//", or one that lacks only a
// pattern's final slash, gets a 307 to the right one.
class ServeMux {
 public:
  ServeMux();
  // There are no moves, so that a moved-from mux stays usable.
  ServeMux(const ServeMux&) = default;
  ServeMux& operator=(const ServeMux&) = default;
  ~ServeMux() = default;

  // Throws Panic if the pattern is malformed, or if some request matches both it and an earlier one
  // and neither is more specific.
  void Handle(std::string_view pattern, Handler handler) const;
  void HandleFunc(std::string_view pattern, Handler handler) const {
    Handle(pattern, std::move(handler));
  }

  void ServeHTTP(ResponseWriter& w, Request& r) const;
  void operator()(ResponseWriter& w, Request& r) const { ServeHTTP(w, r); }

 private:
  std::shared_ptr<detail::RouteTree> routes_;
};

}  // namespace goro::http
