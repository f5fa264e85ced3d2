// The body of a request or response, as a stream.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "goro/chan.hpp"
#include "goro/net/http/fields.hpp"

namespace goro::http {

// Where a body's bytes come from. Body describes the methods.
class BodySource {
 public:
  BodySource() = default;
  BodySource(const BodySource&) = delete;
  BodySource& operator=(const BodySource&) = delete;
  virtual ~BodySource() = default;

  // `buffer` is never empty.
  virtual absl::StatusOr<size_t> Read(std::span<char> buffer) = 0;
  [[nodiscard]] virtual std::optional<uint64_t> Remaining() const = 0;
  [[nodiscard]] virtual const Header* Trailer() const { return nullptr; }
  virtual void Close() {}
  // The whole body if it is in memory. Only such a body can be sent twice.
  [[nodiscard]] virtual std::optional<std::string_view> Text() const { return std::nullopt; }
};

// Fills some of a buffer and returns how much, which is 0 only at the end.
template <class F>
concept ReadFunction = requires(F read, std::span<char> buffer) {
  { read(buffer) } -> std::convertible_to<absl::StatusOr<size_t>>;
};

// Move-only. One goroutine at a time may read it; Close may be called from any.
class Body {
 public:
  static constexpr size_t kReadAllLimit = size_t{32} << 20;

  // An empty body.
  Body() = default;
  // A body that owns a copy of `text`.
  Body(std::string text);                                   // NOLINT(*-explicit-*)
  Body(std::string_view text) : Body(std::string(text)) {}  // NOLINT(*-explicit-*)
  Body(const char* text) : Body(std::string(text)) {}       // NOLINT(*-explicit-*)
  explicit Body(std::shared_ptr<BodySource> source) : source_(std::move(source)) {}

  Body(Body&&) = default;
  Body& operator=(Body&&) = default;
  Body(const Body&) = delete;
  Body& operator=(const Body&) = delete;
  ~Body() = default;

  // A body that `read` produces piece by piece. Without a `length` it is sent in chunks.
  template <ReadFunction F>
  static Body FromFunction(F read, std::optional<uint64_t> length = std::nullopt);

  // The strings received from `pieces` until that is closed.
  static Body FromChan(RecvChan<std::string> pieces);

  // Parks until some bytes are there, and returns their count, or 0 at the end. From a connection,
  // a body that is cut short is kUnavailable, a malformed one kInvalidArgument, and errors stick.
  absl::StatusOr<size_t> Read(std::span<char> buffer) const;

  // Reads to the end. More than `max` bytes is kResourceExhausted, and if the length was declared
  // then nothing has been read.
  absl::StatusOr<std::string> ReadAll(size_t max = kReadAllLimit) const;

  // The bytes still to read, if that is known.
  [[nodiscard]] std::optional<uint64_t> Remaining() const;

  // The fields that followed a chunked body. Complete once Read has returned 0.
  [[nodiscard]] const Header& Trailer() const;

  // Gives up on the rest: a Read that waits for a connection or channel, now or later, returns
  // kCancelled. Optional, since destroying a body releases what it holds.
  void Close() const;

  // Null for an empty body.
  [[nodiscard]] const std::shared_ptr<BodySource>& Source() const { return source_; }

 private:
  std::shared_ptr<BodySource> source_;
};

template <ReadFunction F>
Body Body::FromFunction(F read, std::optional<uint64_t> length) {
  class FunctionSource final : public BodySource {
   public:
    FunctionSource(F function, std::optional<uint64_t> total)
        : read_(std::move(function)), remaining_(total) {}

    absl::StatusOr<size_t> Read(std::span<char> buffer) override {
      absl::StatusOr<size_t> size = read_(buffer);
      if (size.ok() && remaining_) *remaining_ -= *size < *remaining_ ? *size : *remaining_;
      return size;
    }
    [[nodiscard]] std::optional<uint64_t> Remaining() const override { return remaining_; }

   private:
    F read_;
    std::optional<uint64_t> remaining_;
  };
  return Body(std::make_shared<FunctionSource>(std::move(read), length));
}

}  // namespace goro::http
