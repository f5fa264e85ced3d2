// Buffered reading and writing. Neither class may be used by two goroutines at once.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "goro/net/conn.hpp"

namespace goro::net {

inline constexpr size_t kDefaultBufferSize = 4096;
inline constexpr size_t kDefaultMaxLine = size_t{64} * 1024;

// Reads a Conn in large pieces. After an error, such as a deadline, the bytes that have not been
// returned stay buffered, and the call can be made again.
class BufReader {
 public:
  explicit BufReader(const Conn& conn, size_t size = kDefaultBufferSize);

  // As Conn::Read. It reads the Conn only if nothing is buffered.
  absl::StatusOr<size_t> Read(std::span<char> buffer);

  // The next line, without its LF or CRLF. A last line needs neither; after it comes kOutOfRange.
  // A line of more than `max` bytes fails with kResourceExhausted, as soon as that is certain.
  absl::StatusOr<std::string> ReadLine(size_t max = kDefaultMaxLine);

  // The next `count` bytes, left unread, or kOutOfRange if the stream ends first. The view is valid
  // until the next call that reads.
  absl::StatusOr<std::string_view> Peek(size_t count);

  // Skips `count` bytes, or fails with kOutOfRange if the stream ends first. `discarded` receives
  // how many it skipped, on failure too.
  absl::Status Discard(size_t count, size_t* discarded = nullptr);

  // How much can be read without touching the Conn.
  [[nodiscard]] size_t Buffered() const { return end_ - begin_; }

  [[nodiscard]] const Conn& conn() const { return conn_; }

 private:
  [[nodiscard]] std::string_view Unread() const { return {buffer_.data() + begin_, Buffered()}; }
  // Reads the Conn once, making room first. Returns how much came.
  absl::StatusOr<size_t> Fill();

  Conn conn_;
  size_t size_;
  std::string buffer_;  // Of size_ bytes from the first read on, or more while a line needs it.
  size_t begin_ = 0;
  size_t end_ = 0;
};

// Gathers small writes. Bytes go out when the buffer is full and on Flush, but not on destruction.
// After a failure, every call returns that failure.
class BufWriter {
 public:
  explicit BufWriter(const Conn& conn, size_t size = kDefaultBufferSize);

  absl::Status Write(std::string_view data);
  absl::Status Flush();

  // How much waits for Flush.
  [[nodiscard]] size_t Buffered() const { return buffer_.size(); }

 private:
  // Sends the buffer, and then `more`.
  absl::Status Send(std::string_view more);

  Conn conn_;
  size_t size_;
  std::string buffer_;
  absl::Status status_;
};

}  // namespace goro::net
