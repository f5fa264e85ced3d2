// Checks and frames a client's request.
#include "request_writer.hpp"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "deadline.hpp"
#include "request_access.hpp"
#include "text.hpp"
#include "wire.hpp"

namespace goro::http::detail {
namespace {

constexpr size_t kPiece = size_t{64} << 10;

absl::StatusOr<size_t> ReadPiece(BodySource& body, std::span<char> buffer) {
  // This is a goroutine of ours, on which the user's exception would be fatal.
  try {
    absl::StatusOr<size_t> size = body.Read(buffer);
    if (size.value_or(0) <= buffer.size()) return size;
    return absl::InvalidArgumentError("the request's body returned more than its buffer holds");
  } catch (const std::exception& exception) {
    return absl::UnknownError("the request's body threw " + Quote(exception.what()));
  } catch (...) {
    return absl::UnknownError("the request's body threw");
  }
}

absl::Status WrongLength(std::string_view comparison, uint64_t length) {
  return absl::InvalidArgumentError(absl::StrCat("the request's body is ", Absl(comparison),
                                                 " than the declared ", length, " bytes"));
}

BodyResult WriteSized(const Uplink& link, BodySource& body, uint64_t length,
                      std::span<char> buffer) {
  for (uint64_t remaining = length; remaining > 0;) {
    const absl::StatusOr<size_t> size = ReadPiece(body, buffer);
    if (!size.ok()) return {size.status(), {}};
    if (*size == 0) return {WrongLength("shorter", length), {}};
    if (*size > remaining) return {WrongLength("longer", length), {}};
    remaining -= *size;
    if (remaining == 0) {
      // Before the last piece, so that the server never takes a cut body for a whole one.
      char extra = 0;
      const absl::StatusOr<size_t> more = ReadPiece(body, {&extra, 1});
      if (!more.ok()) return {more.status(), {}};
      if (*more > 0) return {WrongLength("longer", length), {}};
    }
    if (absl::Status status = link.Write({buffer.data(), *size}); !status.ok()) return {{}, status};
  }
  return {};
}

BodyResult WriteChunked(const Uplink& link, BodySource& body, std::span<char> buffer) {
  for (Buffer framing;; framing.Clear()) {
    const absl::StatusOr<size_t> size = ReadPiece(body, buffer.first(buffer.size() - kCrlf.size()));
    if (!size.ok()) return {size.status(), {}};
    if (*size == 0) {
      AppendLastChunk(framing, body.Trailer() != nullptr ? *body.Trailer() : Header());
      return {{}, link.Write(framing.view())};
    }
    AppendChunkHeader(framing, *size);
    std::ranges::copy(kCrlf, buffer.subspan(*size).begin());
    const absl::Status status = link.Write(framing.view(), {buffer.data(), *size + kCrlf.size()});
    if (!status.ok()) return {{}, status};
  }
}

}  // namespace

absl::Status Outgoing::Validate() const {
  if (!IsToken(method)) return absl::InvalidArgumentError("invalid method " + Quote(method));
  for (const auto& [name, value] : header) {
    if (!IsToken(name)) return absl::InvalidArgumentError("invalid header name " + Quote(name));
    // The value is not shown, since it may be a secret.
    if (std::ranges::any_of(value, IsControl) || (name == "Host" && !kHostChars.HasAll(value))) {
      return absl::InvalidArgumentError("invalid value for the header " + Quote(name));
    }
  }
  return absl::OkStatus();
}

std::optional<uint64_t> Outgoing::Length() const {
  const std::optional<std::string_view> text = Text();
  return text ? text->size() : body->Remaining();
}

void AppendHead(Buffer& out, const Outgoing& request, std::optional<uint64_t> length) {
  const Header& header = request.header;
  const UrlParts& url = request.url;
  const std::string& method = request.method;
  const std::string& host = header.Get("Host").empty() ? url.authority : header.Get("Host");
  out.Append(method, " ", url.target, " HTTP/1.1\r\nHost: ", host, kCrlf);
  if (!header.Has("User-Agent")) out.Append("User-Agent: goro\r\n");
  if (url.credentials && !header.Has("Authorization")) {
    out.Append("Authorization: ", BasicAuth(url.credentials->user, url.credentials->password),
               kCrlf);
  }
  for (const Field& field : header) {
    if (field.name != "Host" && !IsFraming(field.name)) AppendField(out, field);
  }
  if (!length) {
    out.Append("Transfer-Encoding: chunked\r\n");
  } else if (*length > 0 || method == "POST" || method == "PUT" || method == "PATCH") {
    AppendContentLength(out, *length);
  }
  out.Append(kCrlf);
}

absl::Status Uplink::Write(std::string_view framing, std::string_view data) const {
  return WriteSliced(conn, framing, data, [this] { return DeadlineIn(stall_timeout); });
}

BodyResult WriteBody(const Uplink& link, BodySource& body, std::optional<uint64_t> length) {
  if (const std::optional<std::string_view> text = body.Text()) return {{}, link.Write(*text)};
  Buffer buffer;
  const std::span<char> room = buffer.Room(kPiece);
  return length ? WriteSized(link, body, *length, room) : WriteChunked(link, body, room);
}

}  // namespace goro::http::detail
