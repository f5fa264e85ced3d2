// Finds where heads and bodies end, and enforces their limits.
#include "message_reader.hpp"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "text.hpp"

namespace goro::http::detail {
namespace {

constexpr size_t kSmallestRead = size_t{2} << 10;
constexpr size_t kLargestRead = size_t{32} << 10;

// How much the chunk headers and the trailer may outweigh the data that they frame.
constexpr uint64_t kMaxFraming = uint64_t{64} << 10;
constexpr uint64_t kFramingPerByte = 32;

[[gnu::cold]] absl::Status UnexpectedEof() { return absl::UnavailableError("unexpected EOF"); }

[[gnu::cold]] absl::Status HeadTooLarge(size_t limit) {
  return absl::ResourceExhaustedError(absl::StrCat("header larger than ", limit, " bytes"));
}

// "HTTP/1.1 200", without the space that Beast wants before an empty reason.
bool IsBareStatusLine(std::string_view line) {
  return line.size() == 12 && line.starts_with("HTTP/");
}

std::string_view WithoutCr(std::string_view line) {
  return line.ends_with('\r') ? line.substr(0, line.size() - 1) : line;
}

}  // namespace

absl::Status MessageReader::Fill() {
  const std::span<char> room = input_.Room(std::max(read_size_, kSmallestRead));
  const absl::StatusOr<size_t> size = receiver_.Receive(room);
  if (!size.ok()) return size.status();
  if (*size == 0) return UnexpectedEof();
  input_.Commit(*size);
  if (*size == room.size()) read_size_ = std::min(2 * room.size(), kLargestRead);
  return absl::OkStatus();
}

bool MessageReader::SkipToMessage() {
  while (!input_.empty() && (input_.view()[0] == '\r' || input_.view()[0] == '\n')) {
    input_.Consume(1);
  }
  return !input_.empty();
}

// On success the head is the first `scan.line_start` bytes.
bool MessageReader::FindHeadEnd(Scan& scan) const {
  const std::string_view text = input_.view().substr(0, limits_.max_bytes);
  for (size_t end = 0; (end = text.find('\n', scan.searched)) != std::string_view::npos;) {
    const std::string_view raw(text.data() + scan.line_start, end - scan.line_start);
    const std::string_view line = WithoutCr(raw);
    scan.irregular = scan.irregular || line.size() == raw.size() || IsBareStatusLine(line);
    scan.line_start = scan.searched = end + 1;
    if (line.empty()) return true;
  }
  scan.searched = text.size();
  return false;
}

// What is not HTTP at all may never send a blank line, so the start is checked on the way.
[[gnu::noinline]] absl::Status MessageReader::AwaitHead(Scan& scan) {
  bool start_checked = false;
  do {
    const std::string_view text = input_.view();
    if (text.size() >= limits_.max_bytes) return HeadTooLarge(limits_.max_bytes);
    if (!kTokenChars.Has(text[0])) return absl::InvalidArgumentError("not an HTTP message");
    if (scan.line_start > 0 && !std::exchange(start_checked, true)) {
      const std::string_view line = Regularize(text.substr(0, text.find('\n') + 1));
      if (absl::Status status = parser_->CheckStartLine(line); !status.ok()) return status;
    }
    if (absl::Status status = Fill(); !status.ok()) return status;
  } while (!FindHeadEnd(scan));
  return absl::OkStatus();
}

// `text` is whole lines.
std::string_view MessageReader::Regularize(std::string_view text) {
  rewritten_.Clear();
  while (!text.empty()) {
    const size_t end = text.find('\n');
    const std::string_view line = WithoutCr(text.substr(0, end));
    rewritten_.Append(line, IsBareStatusLine(line) ? " \r\n" : "\r\n");
    text.remove_prefix(end + 1);
  }
  return rewritten_.view();
}

absl::Status MessageReader::ReadHead(HeadLimits limits, Header& header) {
  limits_ = limits;
  for (size_t blank = 0; !SkipToMessage(); blank += input_.size()) {
    if (blank >= limits.max_bytes) return HeadTooLarge(limits.max_bytes);
    if (absl::Status status = Fill(); !status.ok()) return status;
  }
  Scan scan;
  if (!FindHeadEnd(scan)) {
    if (absl::Status status = AwaitHead(scan); !status.ok()) return status;
  }
  std::string_view text = input_.view().substr(0, scan.line_start);
  input_.Consume(text.size());
  if (scan.irregular) text = Regularize(text);
  absl::Status status = parser_->ParseHead(text, limits.max_fields, head_, header);
  remaining_ = head_.length;
  framing_ = 0;
  if (!trailer_.empty()) trailer_.Clear();
  return status;
}

absl::StatusOr<size_t> MessageReader::ReadBody(std::span<char> buffer) {
  if (!body_error_.ok()) return body_error_;
  if (body_done()) return 0;
  absl::StatusOr<size_t> size = head_.chunked ? ReadChunked(buffer) : ReadPlain(buffer);
  if (!size.ok()) body_error_ = size.status();
  return size;
}

absl::StatusOr<size_t> MessageReader::ReadPlain(std::span<char> buffer) {
  if (remaining_ && *remaining_ < buffer.size()) buffer = buffer.first(*remaining_);
  // Small reads share a system call. Large ones skip the copy.
  if (input_.empty() && remaining_ && buffer.size() < kSmallestRead) {
    if (absl::Status status = Fill(); !status.ok()) return status;
  }
  size_t size = input_.view().copy(buffer.data(), buffer.size());
  input_.Consume(size);
  if (size == 0) {
    const absl::StatusOr<size_t> received = receiver_.Receive(buffer);
    if (!received.ok()) return received.status();
    size = *received;
  }
  if (remaining_) {
    if (size == 0) return UnexpectedEof();
    *remaining_ -= size;
  } else if (size == 0) {
    remaining_ = 0;
  }
  return size;
}

absl::StatusOr<size_t> MessageReader::ReadChunked(std::span<char> buffer) {
  while (true) {
    const absl::StatusOr<Parser::Progress> progress =
        parser_->ParseChunks(input_.view(), buffer, trailer_);
    if (!progress.ok()) return progress.status();
    input_.Consume(progress->consumed);
    framing_ += progress->consumed - progress->produced;
    framing_ -= std::min(framing_, kFramingPerByte * progress->produced);
    const bool starved = !progress->done && progress->produced == 0;
    if (framing_ + (starved ? input_.size() : 0) > kMaxFraming) {
      return absl::InvalidArgumentError("chunk headers or trailer larger than 64 KiB");
    }
    if (progress->done) remaining_ = 0;
    if (!starved) return progress->produced;
    if (absl::Status status = Fill(); !status.ok()) return status;
  }
}

bool MessageReader::DiscardBody(uint64_t limit) {
  if (remaining_ > limit) return false;
  rewritten_.Clear();
  for (uint64_t dropped = 0; !body_done() && dropped <= limit;) {
    const absl::StatusOr<size_t> size = ReadBody(rewritten_.Room(kLargestRead / 2));
    if (!size.ok()) return false;
    dropped += *size;
  }
  return body_done();
}

std::string MessageReader::TakeBuffered() {
  std::string text(input_.view());
  input_.Clear();
  return text;
}

void MessageReader::Recycle() {
  input_.Recycle();
  rewritten_.Recycle();
  read_size_ = 0;
  remaining_ = 0;
  if (!body_error_.ok()) body_error_ = absl::OkStatus();
}

}  // namespace goro::http::detail
