// How the server and the router fill in a Request.
#pragma once

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "goro/net/http/request.hpp"
#include "parser.hpp"

namespace goro::http::detail {

struct RequestAccess {
  // Takes the start line of a request that `origin` received.
  static absl::Status Receive(Request& r, const Head& head, size_t max_params,
                              RequestOrigin& origin);
  // Sets the URL and all that is derived from it.
  static absl::Status SetUrl(Request& r, std::string_view url, size_t max_params);
  // Returns false if an escape is broken.
  static bool SetPath(Request& r, std::string_view escaped);
  static std::string& Stripped(Request& r) { return r.stripped_; }
  static void SetPattern(Request& r, const std::string& pattern) { r.pattern_ = pattern; }
  // Drops what belonged to the last request, and keeps memory for the next.
  static void Recycle(Request& r);
};

// The value of an Authorization field.
std::string BasicAuth(std::string_view user, std::string_view password);

}  // namespace goro::http::detail
