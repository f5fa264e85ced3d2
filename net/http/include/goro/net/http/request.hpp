// A request, as a handler receives it or a client sends it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "goro/context.hpp"
#include "goro/net.hpp"
#include "goro/net/http/body.hpp"
#include "goro/net/http/fields.hpp"

namespace goro::http {
namespace detail {

// The server's side of a request that it received.
class RequestOrigin {
 public:
  virtual goro::Context Context() = 0;
  [[nodiscard]] virtual const net::Conn& Conn() const = 0;

 protected:
  ~RequestOrigin() = default;
};

struct RequestAccess;

}  // namespace detail

// A handler's request, its body and every reference from it are valid until the handler returns.
// Until then its const methods may be called from any goroutine.
class Request {
 public:
  // A request for Client::Do, which reports a bad method or URL. To test a handler, `url` may be
  // only a path and query.
  Request(std::string_view method, std::string_view url, http::Body body = {});
  Request(goro::Context ctx, std::string_view method, std::string_view url, http::Body body = {});

  [[nodiscard]] const std::string& Method() const { return method_; }
  // As it was given. On a server that is the request line's target, such as "/a%20b?q=1".
  [[nodiscard]] const std::string& URL() const { return url_; }
  // Decoded: "/a b". It may hold any byte, and ".." segments.
  [[nodiscard]] const std::string& Path() const { return decoded_ ? path_ : escaped_path_; }
  [[nodiscard]] const std::string& EscapedPath() const { return escaped_path_; }
  // What follows the "?", not decoded.
  [[nodiscard]] const std::string& RawQuery() const { return raw_query_; }
  // The first value of a parameter, decoded, or an empty string.
  [[nodiscard]] const std::string& Query(std::string_view name) const { return query_.Get(name); }
  [[nodiscard]] const Params& Query() const { return query_; }
  // With its port, if it had one: from the URL if that is absolute, otherwise from the header.
  [[nodiscard]] const std::string& Host() const {
    return host_.empty() ? header_.Get("Host") : host_;
  }
  // "HTTP/1.1" or "HTTP/1.0".
  [[nodiscard]] const std::string& Proto() const;

  // The ServeMux pattern that matched, or an empty string.
  [[nodiscard]] const std::string& Pattern() const { return pattern_; }
  // What the pattern's wildcard `name` matched, decoded, or an empty string.
  [[nodiscard]] const std::string& PathValue(std::string_view name) const {
    return path_values_.Get(name);
  }
  void SetPathValue(std::string_view name, std::string_view value) {
    path_values_.Set(name, value);
  }

  [[nodiscard]] http::Header& Header() { return header_; }
  [[nodiscard]] const http::Header& Header() const { return header_; }
  [[nodiscard]] http::Body& Body() { return body_; }
  [[nodiscard]] const http::Body& Body() const { return body_; }

  // On a server it ends when the client goes (or closes its sending side), when the server is
  // closed, and when the handler returns. On a client it bounds the request and its response.
  [[nodiscard]] goro::Context Context() const;
  // Replaces the context: Go's WithContext, in place.
  void SetContext(goro::Context ctx) { context_ = std::move(ctx); }

  // Sets the Authorization header.
  void SetBasicAuth(std::string_view user, std::string_view password);

  // The connection that a server received this on, for its addresses and its TLS state; otherwise
  // nil. To read or write it, use ResponseWriter::Hijack.
  [[nodiscard]] net::Conn Conn() const;
  [[nodiscard]] net::Addr RemoteAddr() const;

 private:
  friend detail::RequestAccess;

  std::string method_;
  std::string url_;
  std::string escaped_path_;
  std::string path_;      // Only if `decoded_`.
  std::string stripped_;  // What StripPrefix has taken off the front of `escaped_path_`.
  std::string raw_query_;
  std::string host_;  // Only from an absolute URL.
  std::string pattern_;
  Params query_;
  Params path_values_;
  http::Header header_;
  http::Body body_;
  std::optional<goro::Context> context_;
  detail::RequestOrigin* origin_ = nullptr;
  bool decoded_ = false;
  bool http10_ = false;
};

}  // namespace goro::http
