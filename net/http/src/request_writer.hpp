// Writing a client's request.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "buffer.hpp"
#include "goro/context.hpp"
#include "goro/net.hpp"
#include "goro/net/http/body.hpp"
#include "url_parts.hpp"

namespace goro::http::detail {

// One request in a chain of redirects.
struct Outgoing {
  Context ctx;
  std::string method;
  UrlParts url;
  Header header;
  std::shared_ptr<BodySource> body;  // Null if there is none.

  // Whether the method and header can be sent as they are.
  [[nodiscard]] absl::Status Validate() const;
  // The whole body, unless it is a stream.
  [[nodiscard]] std::optional<std::string_view> Text() const {
    return body ? body->Text() : std::string_view();
  }
  // Empty if the body is sent in chunks.
  [[nodiscard]] std::optional<uint64_t> Length() const;
};

// Appends the request line and the header, for a body of `length`.
void AppendHead(Buffer& out, const Outgoing& request, std::optional<uint64_t> length);

// A connection whose writes fail if they stall.
struct Uplink {
  [[nodiscard]] absl::Status Write(std::string_view framing, std::string_view data = {}) const;

  const net::Conn& conn;
  goro::detail::Duration stall_timeout;
};

struct BodyResult {
  absl::Status source;  // The body failed, or was not as long as it said.
  absl::Status conn;
};

// Writes `body`, which has `length` bytes or else goes in chunks. It stops at the first failure.
BodyResult WriteBody(const Uplink& link, BodySource& body, std::optional<uint64_t> length);

}  // namespace goro::http::detail
