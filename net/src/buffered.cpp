// BufReader and BufWriter.
#include "goro/net/buffered.hpp"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "goro/net/io.hpp"

namespace goro::net {
namespace {

constexpr size_t kSmallestBuffer = 16;

absl::Status LineTooLong(size_t max) {
  return absl::ResourceExhaustedError(absl::StrCat("line is longer than ", max, " bytes"));
}

}  // namespace

BufReader::BufReader(const Conn& conn, size_t size)
    : conn_(conn), size_(std::max(size, kSmallestBuffer)) {}

absl::StatusOr<size_t> BufReader::Fill() {
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, Buffered());
    end_ = Buffered();
    begin_ = 0;
  }
  if (end_ == buffer_.size()) {
    buffer_.resize(std::max(size_, 2 * end_));
  } else if (end_ == 0 && buffer_.size() > size_) {
    std::string(size_, '\0').swap(buffer_);  // The long line is gone.
  }
  absl::StatusOr<size_t> count = conn_.Read(std::span(buffer_).subspan(end_));
  if (count.ok()) end_ += *count;
  return count;
}

absl::StatusOr<size_t> BufReader::Read(std::span<char> buffer) {
  if (Buffered() == 0) {
    if (buffer.empty() || buffer.size() >= size_) return conn_.Read(buffer);
    if (absl::StatusOr<size_t> count = Fill(); !count.ok()) return count;
  }
  const size_t count = Unread().copy(buffer.data(), buffer.size());
  begin_ += count;
  return count;
}

absl::StatusOr<std::string> BufReader::ReadLine(size_t max) {
  size_t searched = 0;
  while (true) {
    const std::string_view unread = Unread();
    const size_t newline = unread.find('\n', searched);
    std::string_view line = unread.substr(0, newline);
    if (line.ends_with('\r')) line.remove_suffix(1);  // Its LF may be yet to come.
    if (line.size() > max) return LineTooLong(max);
    if (newline != std::string_view::npos) {
      begin_ += newline + 1;
      return std::string(line);
    }
    searched = unread.size();
    const absl::StatusOr<size_t> count = Fill();
    if (!count.ok()) return count.status();
    if (*count == 0) break;
  }
  if (Buffered() == 0) return detail::EndOfStream(/*unexpected=*/false);
  if (Buffered() > max) return LineTooLong(max);
  std::string line(Unread());
  begin_ = end_;
  return line;
}

absl::StatusOr<std::string_view> BufReader::Peek(size_t count) {
  while (Buffered() < count) {
    const absl::StatusOr<size_t> more = Fill();
    if (!more.ok()) return more.status();
    if (*more == 0) return detail::EndOfStream(/*unexpected=*/Buffered() > 0);
  }
  return Unread().substr(0, count);
}

absl::Status BufReader::Discard(size_t count, size_t* discarded) {
  size_t ignored = 0;
  size_t& total = discarded != nullptr ? *discarded : ignored;
  for (total = 0; total < count;) {
    if (absl::Status status = Peek(1).status(); !status.ok()) return status;
    const size_t step = std::min(count - total, Buffered());
    begin_ += step;
    total += step;
  }
  return absl::OkStatus();
}

BufWriter::BufWriter(const Conn& conn, size_t size)
    : conn_(conn), size_(std::max(size, kSmallestBuffer)) {}

absl::Status BufWriter::Write(std::string_view data) {
  if (!status_.ok()) return status_;
  if (data.size() > size_ - buffer_.size()) return Send(data);
  buffer_.append(data);
  return absl::OkStatus();
}

absl::Status BufWriter::Flush() { return status_.ok() && !buffer_.empty() ? Send({}) : status_; }

absl::Status BufWriter::Send(std::string_view more) {
  size_t written = 0;
  status_ =
      more.empty() ? conn_.Write(buffer_, &written) : conn_.WriteBuffers({buffer_, more}, &written);
  buffer_.erase(0, written);
  return status_;
}

}  // namespace goro::net
