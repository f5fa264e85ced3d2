// The syntax of messages. This hides Beast's parser, which is slow to compile.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "goro/net/http/fields.hpp"

namespace goro::http::detail {

// A message's start line, and what its header says about the body and the connection.
struct Head {
  std::string_view method;  // These two point into the text that was parsed.
  std::string_view target;
  int status = 0;
  bool http10 = false;
  bool keep_alive = false;
  bool chunked = false;
  bool has_expect = false;
  int hosts = 0;  // The number of Host fields.
  std::optional<uint64_t>
      length;  // Of the body. Empty if that is chunked, or ends with the stream.
};

// Errors are kInvalidArgument for bad syntax, kResourceExhausted for too many fields,
// kUnimplemented for a transfer coding and kFailedPrecondition for a version of HTTP.
class Parser {
 public:
  struct Progress {
    size_t consumed = 0;
    size_t produced = 0;
    bool done = false;
  };

  static std::unique_ptr<Parser> ForRequests();
  // The response to a HEAD request is `bodiless`.
  static std::unique_ptr<Parser> ForResponses(bool bodiless);

  Parser() = default;
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  virtual ~Parser() = default;

  // Checks the start line of a head that has not all arrived.
  virtual absl::Status CheckStartLine(std::string_view line) = 0;

  // Begins a message. `text` is its whole head, with lines that end in CRLF.
  virtual absl::Status ParseHead(std::string_view text, size_t max_fields, Head& head,
                                 Header& header) = 0;

  // Decodes as much of a chunked body as `input` holds and `output` takes.
  virtual absl::StatusOr<Progress> ParseChunks(std::string_view input, std::span<char> output,
                                               Header& trailer) = 0;
};

}  // namespace goro::http::detail
