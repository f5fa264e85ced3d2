// Taking URLs apart. This hides Boost.URL, which is slow to compile.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "goro/net/http/fields.hpp"

namespace goro::http::detail {

// An absolute http or https URL.
struct UrlParts {
  struct Credentials {
    std::string user;
    std::string password;
  };

  std::string text;       // All of it but the credentials, so that it can be shown.
  bool secure = false;    // https.
  std::string authority;  // For the Host field.
  std::string host;       // In lower case, without brackets.
  std::string address;    // To dial: always with a port.
  std::string origin;     // The scheme and the address: what may share a connection.
  std::string target;     // The path, never empty, and the query.
  std::optional<Credentials> credentials;
};

// Parses `url`, which is relative to `base` if that is given. What may not stand in a path or
// query, such as a space, is escaped, but a control character is kInvalidArgument.
absl::StatusOr<UrlParts> ParseUrl(std::string_view url, const UrlParts* base = nullptr);

// Escapes the characters of a URL that no URL may hold, and leaves its structure.
std::string EscapeStrays(std::string_view url);

// Decodes a path or a part of one. Returns false, and gives `text` itself, if an escape is broken.
bool PathUnescape(std::string_view text, std::string& out);

// Adds a query's parameters to `params`.
absl::Status ParseQueryInto(std::string_view query, size_t max_params, Params& params);

}  // namespace goro::http::detail
