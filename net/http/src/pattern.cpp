// Parses patterns, and compares them as sets of requests.
#include "pattern.hpp"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "text.hpp"
#include "url_parts.hpp"

namespace goro::http::detail {
namespace {

using Kind = Segment::Kind;

bool IsIdentifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c);
  });
}

absl::StatusOr<Segment> ParseSegment(std::string_view text, bool last) {
  if (text.empty() && last) return Segment{Kind::kRest, ""};
  if (text.find('{') == std::string_view::npos) {
    Segment literal{Kind::kLiteral, ""};
    PathUnescape(text, literal.text);
    return literal;
  }
  if (!text.starts_with('{') || !text.ends_with('}')) {
    return absl::InvalidArgumentError(
        "bad wildcard segment (must start with '{' and end with '}')");
  }
  std::string_view name = text.substr(1, text.size() - 2);
  if (name == "$") {
    if (!last) return absl::InvalidArgumentError("{$} not at end");
    return Segment{Kind::kEnd, ""};
  }
  const bool rest = name.ends_with("...");
  if (rest && !last) return absl::InvalidArgumentError("{...} wildcard not at end");
  if (rest) name.remove_suffix(3);
  if (!IsIdentifier(name)) return absl::InvalidArgumentError("bad wildcard name " + Quote(name));
  return Segment{rest ? Kind::kRest : Kind::kWildcard, std::string(name)};
}

absl::Status ParsePath(std::string_view path, std::vector<Segment>& segments) {
  while (!path.empty()) {
    const std::string_view text = TakeSegment(path);
    absl::StatusOr<Segment> segment = ParseSegment(text, path.empty());
    if (!segment.ok()) return segment.status();
    const auto same_wildcard = [&](const Segment& earlier) {
      return earlier.kind == Kind::kWildcard && earlier.text == segment->text;
    };
    if (segment->kind != Kind::kLiteral && std::ranges::any_of(segments, same_wildcard)) {
      return absl::InvalidArgumentError("duplicate wildcard name " + Quote(segment->text));
    }
    segments.push_back(*std::move(segment));
  }
  return absl::OkStatus();
}

// Whether `a` takes every method that `b` takes.
bool MethodCovers(std::string_view a, std::string_view b) {
  return a == b || a.empty() || (a == "GET" && b == "HEAD");
}

// Whether `a` matches whatever `b` matches in the same place.
bool SegmentCovers(const Segment& a, const Segment& b) {
  switch (a.kind) {
    case Kind::kLiteral:
      return b.kind == Kind::kLiteral && a.text == b.text;
    case Kind::kWildcard:
      return b.kind == Kind::kLiteral || b.kind == Kind::kWildcard;
    case Kind::kEnd:
      return b.kind == Kind::kEnd;
    case Kind::kRest:
      break;
  }
  return true;
}

}  // namespace

absl::StatusOr<Pattern> Pattern::Parse(std::string_view text) {
  Pattern pattern;
  pattern.text = text;
  text = Std(absl::StripAsciiWhitespace(Absl(text)));
  if (const size_t space = text.find_first_of(" \t"); space != std::string_view::npos) {
    pattern.method = text.substr(0, space);
    if (!IsToken(pattern.method)) {
      return absl::InvalidArgumentError("invalid method " + Quote(pattern.method));
    }
    text.remove_prefix(text.find_first_not_of(" \t", space));
  }
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos) return absl::InvalidArgumentError("host/path missing /");
  pattern.host = absl::AsciiStrToLower(Absl(text.substr(0, slash)));
  if (!kHostChars.HasAll(pattern.host)) {
    return absl::InvalidArgumentError("invalid host " + Quote(pattern.host) +
                                      " (missing initial '/'?)");
  }
  const std::string_view path = text.substr(slash);
  if (!IsCleanPath(path)) return absl::InvalidArgumentError("an unclean path can never match");
  if (absl::Status status = ParsePath(path, pattern.segments); !status.ok()) return status;
  return pattern;
}

// A pattern is a product of sets, one for the method and one for each segment, and any two of those
// sets are nested or disjoint.
bool Pattern::ConflictsWith(const Pattern& other) const {
  if (host != other.host) return false;
  bool covers = MethodCovers(method, other.method);
  bool covered = MethodCovers(other.method, method);
  if (!covers && !covered) return false;
  for (size_t i = 0; i < std::min(segments.size(), other.segments.size()); ++i) {
    const Segment& ours = segments[i];
    const Segment& theirs = other.segments[i];
    const bool wider = SegmentCovers(ours, theirs);
    const bool narrower = SegmentCovers(theirs, ours);
    if (!wider && !narrower) return false;
    covers = covers && wider;
    covered = covered && narrower;
    if (ours.kind == Kind::kRest || theirs.kind == Kind::kRest) return covers == covered;
  }
  return segments.size() == other.segments.size() && covers == covered;
}

bool IsCleanPath(std::string_view path) {
  if (!path.starts_with('/')) return false;
  while (path.size() > 1) {
    const std::string_view segment = TakeSegment(path);
    if (segment.empty() || segment == "." || segment == "..") return false;
  }
  return true;
}

std::string CleanPath(std::string_view path) {
  std::string clean;
  for (const absl::string_view segment : absl::StrSplit(Absl(path), '/', absl::SkipEmpty())) {
    if (segment == "..") {
      if (!clean.empty()) clean.resize(clean.rfind('/'));
    } else if (segment != ".") {
      clean.append("/").append(Std(segment));
    }
  }
  if (clean.empty() || path.ends_with('/')) clean += '/';
  return clean;
}

}  // namespace goro::http::detail
