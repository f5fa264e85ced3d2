// Writing the parts of a message that requests and responses share.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string_view>

#include "buffer.hpp"
#include "goro/net/http/fields.hpp"
#include "text.hpp"

namespace goro::http::detail {

inline constexpr std::string_view kCrlf = "\r\n";

// Appends "name: value". A control character in the value becomes a space. The name is a token.
inline void AppendField(Buffer& out, const Field& field) {
  out.Append(field.name, ": ");
  const std::span<char> room = out.Room(field.value.size());
  std::ranges::transform(field.value, room.begin(), [](char c) { return IsControl(c) ? ' ' : c; });
  out.Commit(field.value.size());
  out.Append(kCrlf);
}

// Whether a field says where the body ends, which only its sender's code may do.
inline bool IsFraming(std::string_view name) {
  return name == "Content-Length" || name == "Transfer-Encoding";
}

inline void AppendContentLength(Buffer& out, uint64_t length) {
  out.Append("Content-Length: ");
  out.AppendNumber(length);
  out.Append(kCrlf);
}

inline void AppendChunkHeader(Buffer& out, size_t size) {
  out.AppendNumber(size, 16);
  out.Append(kCrlf);
}

inline void AppendLastChunk(Buffer& out, const Header& trailer) {
  out.Append("0\r\n");
  for (const Field& field : trailer) {
    if (IsToken(field.name) && !IsFraming(field.name)) AppendField(out, field);
  }
  out.Append(kCrlf);
}

// Whether this is a Connection field that lists "close".
inline bool AsksToClose(const Field& field) {
  return std::string_view(field.name) == "Connection" && HasToken(field.value, "close");
}

}  // namespace goro::http::detail
