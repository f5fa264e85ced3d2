// Bodies, and those that come from memory or from a channel.
#include "goro/net/http/body.hpp"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "goro/goro.hpp"

namespace goro::http {
namespace {

class TextSource final : public BodySource {
 public:
  explicit TextSource(std::string text) : text_(std::move(text)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t size = text_.copy(buffer.data(), buffer.size(), position_);
    position_ += size;
    return size;
  }
  [[nodiscard]] std::optional<uint64_t> Remaining() const override {
    return text_.size() - position_;
  }
  [[nodiscard]] std::optional<std::string_view> Text() const override { return text_; }

 private:
  const std::string text_;
  size_t position_ = 0;
};

class ChanSource final : public BodySource {
 public:
  explicit ChanSource(RecvChan<std::string> pieces) : pieces_(std::move(pieces)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    while (position_ == piece_.size()) {
      std::optional<std::string> next;
      if (Select(Recv(pieces_, &next), Recv(closed_)) == 1) {
        return absl::CancelledError("http: read on closed body");
      }
      if (!next) return 0;
      piece_ = *std::move(next);
      position_ = 0;
    }
    const size_t size = piece_.copy(buffer.data(), buffer.size(), position_);
    position_ += size;
    return size;
  }
  [[nodiscard]] std::optional<uint64_t> Remaining() const override { return std::nullopt; }
  void Close() override {
    close_once_.Do([this] { closed_.Close(); });
  }

 private:
  const RecvChan<std::string> pieces_;
  const Chan<> closed_;
  Once close_once_;
  std::string piece_;
  size_t position_ = 0;
};

absl::Status TooLarge(size_t max) {
  return absl::ResourceExhaustedError(absl::StrCat("http: body larger than ", max, " bytes"));
}

}  // namespace

Body::Body(std::string text) {
  if (!text.empty()) source_ = std::make_shared<TextSource>(std::move(text));
}

Body Body::FromChan(RecvChan<std::string> pieces) {
  return Body(std::make_shared<ChanSource>(std::move(pieces)));
}

absl::StatusOr<size_t> Body::Read(std::span<char> buffer) const {
  if (!source_ || buffer.empty()) return 0;
  return source_->Read(buffer);
}

absl::StatusOr<std::string> Body::ReadAll(size_t max) const {
  constexpr size_t kFirstStep = size_t{4} << 10;
  const std::optional<uint64_t> declared = Remaining();
  if (declared > max) return TooLarge(max);
  std::string text;
  if (!source_) return text;
  // A declared length only reserves addresses. Memory is touched as the bytes arrive.
  if (declared) text.reserve(std::min<uint64_t>(*declared, kReadAllLimit) + 1);
  size_t size = 0;
  while (true) {
    if (size == text.size()) {
      // One byte more than expected, to see the end or the excess.
      const size_t expected = declared >= size ? *declared - size : max - size;
      text.resize(size + std::min(std::max(size, kFirstStep), expected) + 1);
    }
    const absl::StatusOr<size_t> read = Read(std::span(text).subspan(size));
    if (!read.ok()) return read.status();
    if (*read == 0) break;
    size += *read;
    if (size > max) return TooLarge(max);
  }
  text.resize(size);
  return text;
}

std::optional<uint64_t> Body::Remaining() const { return source_ ? source_->Remaining() : 0; }

const Header& Body::Trailer() const {
  static const auto* const none = new Header;
  const Header* trailer = source_ ? source_->Trailer() : nullptr;
  return trailer != nullptr ? *trailer : *none;
}

void Body::Close() const {
  if (source_) source_->Close();
}

}  // namespace goro::http
