// Token lists and quoting.
#include "text.hpp"

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace goro::http::detail {

bool HasToken(std::string_view list, std::string_view token) {
  const auto items = absl::StrSplit(Absl(list), ',');
  return std::any_of(items.begin(), items.end(), [token](absl::string_view item) {
    return EqualFold(Std(absl::StripAsciiWhitespace(item)), token);
  });
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 512;
  return absl::StrCat("\"", absl::CHexEscape(Absl(text.substr(0, kLongest))),
                      text.size() > kLongest ? "\"..." : "\"");
}

}  // namespace goro::http::detail
