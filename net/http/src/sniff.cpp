// The common cases of the WHATWG's MIME sniffing standard.
#include "sniff.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "text.hpp"

namespace goro::http::detail {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::array kHtmlTags = {"!doctype html"sv,
                                  "html"sv,
                                  "head"sv,
                                  "script"sv,
                                  "iframe"sv,
                                  "h1"sv,
                                  "div"sv,
                                  "font"sv,
                                  "table"sv,
                                  "a"sv,
                                  "style"sv,
                                  "title"sv,
                                  "b"sv,
                                  "body"sv,
                                  "br"sv,
                                  "p"sv,
                                  "!--"sv};

constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"%PDF-", "application/pdf"},
    {"\x89PNG\r\n\x1a\n", "image/png"},
    {"\xff\xd8\xff", "image/jpeg"},
    {"GIF87a", "image/gif"},
    {"GIF89a", "image/gif"},
    {"PK\x03\x04", "application/zip"},
    {"\x1f\x8b\x08", "application/x-gzip"},
    {"\0asm"sv, "application/wasm"},
});

// `text` follows a "<".
bool OpensHtml(std::string_view text) {
  return std::ranges::any_of(kHtmlTags, [text](std::string_view tag) {
    return text.size() > tag.size() && EqualFold(text.substr(0, tag.size()), tag) &&
           (text[tag.size()] == ' ' || text[tag.size()] == '>');
  });
}

bool IsBinary(char c) {
  return IsControl(c) && "\n\f\r\x1b\x7f"sv.find(c) == std::string_view::npos;
}

}  // namespace

std::string_view SniffContentType(std::string_view body) {
  body = body.substr(0, 512);
  const std::string_view markup =
      body.substr(std::min(body.find_first_not_of(" \t\n\f\r"), body.size()));
  if (markup.starts_with("<?xml")) return "text/xml; charset=utf-8";
  if (markup.starts_with('<') && OpensHtml(markup.substr(1))) return "text/html; charset=utf-8";
  for (const auto& [signature, type] : kSignatures) {
    if (body.starts_with(signature)) return type;
  }
  return std::ranges::any_of(body, IsBinary) ? "application/octet-stream"
                                             : "text/plain; charset=utf-8";
}

}  // namespace goro::http::detail
