// Reading messages from a connection, for both the server and the client.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "buffer.hpp"
#include "goro/net/http/fields.hpp"
#include "parser.hpp"

namespace goro::http::detail {

// A connection's bytes, under its owner's deadlines.
class Receiver {
 public:
  virtual absl::StatusOr<size_t> Receive(std::span<char> buffer) = 0;

 protected:
  ~Receiver() = default;
};

struct HeadLimits {
  size_t max_bytes = 0;
  size_t max_fields = 0;
};

// Errors are the receiver's, the parser's, kResourceExhausted past a limit, and kUnavailable where
// the stream ends too early.
class MessageReader {
 public:
  MessageReader(Receiver& receiver, std::unique_ptr<Parser> parser)
      : receiver_(receiver), parser_(std::move(parser)) {}

  // Receives once. The end of the stream is an error.
  absl::Status Fill();

  // Drops the blank lines that may come between messages. Returns whether anything else is there.
  bool SkipToMessage();

  // Reads the head of the next message. The views in head() last until the next call of any method.
  absl::Status ReadHead(HeadLimits limits, Header& header);

  // Reads into a buffer that is not empty. Returns 0 at the body's end. Errors stick.
  absl::StatusOr<size_t> ReadBody(std::span<char> buffer);

  // Reads and drops up to about `limit` bytes of the body. Returns whether that was all of it.
  bool DiscardBody(uint64_t limit);

  // Removes what has been received and not yet read.
  std::string TakeBuffered();

  // Makes it ready for another connection.
  void Recycle();

  [[nodiscard]] const Head& head() const { return head_; }
  [[nodiscard]] const Header& trailer() const { return trailer_; }
  [[nodiscard]] bool body_done() const { return remaining_ == 0; }
  [[nodiscard]] const absl::Status& body_error() const { return body_error_; }
  [[nodiscard]] std::optional<uint64_t> remaining() const { return remaining_; }
  [[nodiscard]] size_t buffered() const { return input_.size(); }

 private:
  // How far the search for a head's blank line has come.
  struct Scan {
    size_t line_start = 0;
    size_t searched = 0;
    bool irregular = false;  // It needs rewriting before the parser will take it.
  };

  bool FindHeadEnd(Scan& scan) const;
  absl::Status AwaitHead(Scan& scan);
  std::string_view Regularize(std::string_view text);
  absl::StatusOr<size_t> ReadPlain(std::span<char> buffer);
  absl::StatusOr<size_t> ReadChunked(std::span<char> buffer);

  Receiver& receiver_;
  std::unique_ptr<Parser> parser_;
  Buffer input_;
  Buffer rewritten_;
  size_t read_size_ = 0;  // Grows while reads fill their room.
  HeadLimits limits_;
  Head head_;
  Header trailer_;
  std::optional<uint64_t> remaining_ = 0;  // Of the body, if known.
  uint64_t framing_ = 0;                   // Bytes of chunk headers that data has not paid for.
  absl::Status body_error_;
};

}  // namespace goro::http::detail
