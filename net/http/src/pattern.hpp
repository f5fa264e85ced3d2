// Routing patterns: their syntax, and when two of them conflict.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace goro::http::detail {

struct Segment {
  enum class Kind : uint8_t {
    kLiteral,
    kWildcard,  // "{name}"
    kRest,      // "{name...}", or a final slash, which has no name.
    kEnd,       // "{$}": the empty segment after a final slash.
  };

  Kind kind;
  std::string text;  // The decoded literal, or the wildcard's name.
};

struct Pattern {
  static absl::StatusOr<Pattern> Parse(std::string_view text);

  // Whether some request matches both, while neither is more specific.
  [[nodiscard]] bool ConflictsWith(const Pattern& other) const;

  std::string text;
  std::string method;             // Empty for any.
  std::string host;               // In lower case. Empty for any.
  std::vector<Segment> segments;  // Never empty.
};

// Removes "/segment" from the front of `path`, which is not empty, and returns "segment".
inline std::string_view TakeSegment(std::string_view& path) {
  const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(segment.size() + 1);
  return segment;
}

// Whether `path` begins with a slash, and has no ".", ".." or empty segment but a last one.
bool IsCleanPath(std::string_view path);

// The clean path that means the same.
std::string CleanPath(std::string_view path);

}  // namespace goro::http::detail
