// HTTP's classes of characters, and comparisons in any letter case.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "absl/strings/string_view.h"

namespace goro::http::detail {

// In some builds of abseil the two views are different types.
inline absl::string_view Absl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view Std(absl::string_view text) { return {text.data(), text.size()}; }

// Letters, digits and some more characters.
class CharSet {
 public:
  constexpr explicit CharSet(std::string_view more) {
    for (char c = '0'; c <= '9'; ++c) members_[c] = true;
    for (char c = 'a'; c <= 'z'; ++c) members_[c] = members_[c - 'a' + 'A'] = true;
    for (const char c : more) members_[static_cast<unsigned char>(c)] = true;
  }

  [[nodiscard]] constexpr bool Has(char c) const { return members_[static_cast<unsigned char>(c)]; }
  [[nodiscard]] constexpr bool HasAll(std::string_view text) const {
    return std::ranges::all_of(text, [this](char c) { return Has(c); });
  }

 private:
  std::array<bool, 256> members_{};
};

inline constexpr CharSet kTokenChars("!#$%&'*+-.^_`|~");
inline constexpr CharSet kHostChars("!$%&'()*+,-.:;=[]_~");

inline bool IsToken(std::string_view text) { return !text.empty() && kTokenChars.HasAll(text); }

// Whether a field's value may not hold `c`.
constexpr bool IsControl(char c) {
  return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == '\x7f';
}

constexpr char ToLower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
constexpr char ToUpper(char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c; }

// Inline, unlike abseil's, since most calls end at the sizes.
inline bool EqualFold(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a == b || std::ranges::equal(a, b, {}, ToLower, ToLower));
}

// Whether the comma-separated `list` holds `token`, in any letter case.
bool HasToken(std::string_view list, std::string_view token);

// `text` in quotes with C's escapes, and cut short if long: safe in an error or a log.
std::string Quote(std::string_view text);

// Empties `text`, and frees its memory if that is more than is worth keeping for the next request.
inline void Recycle(std::string& text) {
  text.clear();
  if (text.capacity() > 2048) [[unlikely]]
    text.shrink_to_fit();
}

}  // namespace goro::http::detail
