// Putting text into URLs, and taking it out.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "goro/net/http/fields.hpp"

namespace goro::http {

// The default limit on the fields of a header, and on the parameters of a query.
inline constexpr size_t kMaxFields = 10'000;

// Escapes `text` as one segment of a path.
std::string PathEscape(std::string_view text);

// Escapes `text` as a name or value in a query.
std::string QueryEscape(std::string_view text);

// Decodes a query, or a body of type application/x-www-form-urlencoded. A name or value with a
// broken escape is kept as written. More than `max_params` parameters is kResourceExhausted.
absl::StatusOr<Params> ParseQuery(std::string_view query, size_t max_params = kMaxFields);

}  // namespace goro::http
