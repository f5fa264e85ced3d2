// Guessing a Content-Type that the handler did not give.
#pragma once

#include <string_view>

namespace goro::http::detail {

// The type that the start of `body` suggests: HTML, XML, a common binary format, or else plain text
// or plain bytes.
std::string_view SniffContentType(std::string_view body);

}  // namespace goro::http::detail
