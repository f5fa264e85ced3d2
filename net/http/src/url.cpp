// URLs and their escapes, on Boost.URL.
#include "goro/net/http/url.hpp"

#include <algorithm>
#include <boost/url/encode.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "text.hpp"
#include "url_parts.hpp"

namespace goro::http {
namespace detail {
namespace {

namespace urls = boost::urls;

urls::encoding_opts Escapes(bool space_as_plus) {
  urls::encoding_opts options;
  options.space_as_plus = space_as_plus;
  return options;
}

bool Unescape(std::string_view text, bool space_as_plus, std::string& out) {
  const auto checked = urls::make_pct_string_view(text);
  if (checked) {
    checked->decode(Escapes(space_as_plus), urls::string_token::assign_to(out));
  } else {
    out = text;
  }
  return checked.has_value();
}

// Where the path begins: after the scheme and the authority, if there is one.
size_t PathStart(std::string_view url) {
  const size_t first = url.find_first_of("/?#");
  if (first == std::string_view::npos || !url.substr(first).starts_with("//")) return 0;
  if (first > 0 && url[first - 1] != ':') return 0;
  return std::min(url.find_first_of("/?#", first + 2), url.size());
}

absl::StatusOr<UrlParts> TakeApart(urls::url url) {
  UrlParts parts;
  parts.secure = url.scheme_id() == urls::scheme::https;
  if (!parts.secure && url.scheme_id() != urls::scheme::http) {
    return absl::InvalidArgumentError("unsupported protocol scheme " + Quote(url.scheme()));
  }
  if (url.encoded_host().empty()) return absl::InvalidArgumentError("no host in URL");
  if (!url.port().empty() && url.port_number() == 0) {
    return absl::InvalidArgumentError("invalid port " + Quote(url.port()));
  }
  if (url.has_userinfo()) parts.credentials = {url.user(), url.password()};
  url.remove_userinfo();
  if (url.port().empty()) url.remove_port();
  parts.text = url.buffer();
  parts.authority = std::string_view(url.encoded_host_and_port());
  parts.host = absl::AsciiStrToLower(url.host_address());
  const int default_port = parts.secure ? 443 : 80;
  parts.address = absl::StrCat(absl::AsciiStrToLower(Absl(url.encoded_host())), ":",
                               url.has_port() ? url.port_number() : default_port);
  parts.origin = (parts.secure ? "https://" : "http://") + parts.address;
  parts.target = absl::StrCat(url.encoded_path().empty() ? "/" : Absl(url.encoded_path()),
                              url.has_query() ? "?" : "", Absl(url.encoded_query()));
  return parts;
}

}  // namespace

std::string EscapeStrays(std::string_view url) {
  static constexpr CharSet kPlain("-._~!$&'()*+,;=:@/?");
  const size_t path = PathStart(url);
  const size_t fragment = url.find('#');
  std::string out;
  for (size_t i = 0; i < url.size(); ++i) {
    const char c = url[i];
    const bool escape = c == '%' && i + 2 < url.size() && absl::ascii_isxdigit(url[i + 1]) &&
                        absl::ascii_isxdigit(url[i + 2]);
    if (kPlain.Has(c) || escape || i == fragment || (i < path && (c == '[' || c == ']'))) {
      out += c;
    } else {
      out += PathEscape(url.substr(i, 1));
    }
  }
  return out;
}

absl::StatusOr<UrlParts> ParseUrl(std::string_view url, const UrlParts* base) {
  url = Std(absl::StripAsciiWhitespace(Absl(url)));
  if (std::ranges::any_of(url, IsControl)) {
    return absl::InvalidArgumentError("invalid control character in URL");
  }
  const std::string escaped = EscapeStrays(url);
  const auto parsed = urls::parse_uri_reference(escaped);
  if (!parsed) return absl::InvalidArgumentError("malformed URL");
  if (base == nullptr) return TakeApart(*parsed);
  urls::url resolved;
  if (!urls::resolve(urls::url_view(base->text), *parsed, resolved)) {
    return absl::InvalidArgumentError("malformed URL");
  }
  return TakeApart(std::move(resolved));
}

bool PathUnescape(std::string_view text, std::string& out) { return Unescape(text, false, out); }

absl::Status ParseQueryInto(std::string_view query, size_t max_params, Params& params) {
  std::string name;
  std::string value;
  const auto decode = [](std::string_view text, std::string& room) -> std::string_view {
    if (std::ranges::none_of(text, [](char c) { return c == '%' || c == '+'; })) return text;
    Unescape(text, true, room);
    return room;
  };
  for (const absl::string_view item : absl::StrSplit(Absl(query), '&', absl::SkipEmpty())) {
    if (params.size() >= max_params) {
      return absl::ResourceExhaustedError(absl::StrCat("more than ", max_params, " parameters"));
    }
    const std::string_view text = Std(item);
    const size_t equals = std::min(text.find('='), text.size());
    params.Add(decode(text.substr(0, equals), name),
               decode(text.substr(std::min(equals + 1, text.size())), value));
  }
  return absl::OkStatus();
}

}  // namespace detail

std::string PathEscape(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars, detail::Escapes(false));
}

std::string QueryEscape(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars, detail::Escapes(true));
}

absl::StatusOr<Params> ParseQuery(std::string_view query, size_t max_params) {
  Params params;
  if (absl::Status status = detail::ParseQueryInto(query, max_params, params); !status.ok()) {
    return status;
  }
  return params;
}

std::string Params::Encode() const {
  std::string text;
  for (const auto& [name, value] : *this) {
    absl::StrAppend(&text, text.empty() ? "" : "&", QueryEscape(name), "=", QueryEscape(value));
  }
  return text;
}

}  // namespace goro::http
