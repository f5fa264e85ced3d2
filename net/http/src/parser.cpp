// Beast's parser, and the checks against request smuggling that it leaves to its user.
#include "parser.hpp"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/version.hpp>
#include <limits>

#include "absl/strings/str_cat.h"
#include "goro/net/http/status.hpp"
#include "text.hpp"

namespace goro::http {
namespace detail {
namespace {

namespace beast = boost::beast::http;
using BeastView = boost::beast::string_view;
using boost::beast::error_code;

// Collects what Beast finds in one message.
template <bool kRequest>
class Message final : public beast::basic_parser<kRequest> {
 public:
  Message(size_t max_fields, Head& head, Header& header)
      : max_fields_(max_fields), head_(&head), fields_(&header) {
    this->header_limit(std::numeric_limits<uint32_t>::max());  // The reader has its own limits.
    this->body_limit(boost::none);
  }

  size_t Put(std::string_view text, error_code& error) {
    return this->put(boost::asio::const_buffer(text.data(), text.size()), error);
  }

  void DecodeInto(std::span<char> output, Header& trailer) {
    head_ = nullptr;
    output_ = output;
    fields_ = &trailer;
  }

  [[nodiscard]] size_t room() const { return output_.size(); }
  [[nodiscard]] bool in_chunk() const { return in_chunk_; }
  [[nodiscard]] int codings() const { return codings_; }

 private:
  void on_request_impl(beast::verb /*verb*/, BeastView method, BeastView target, int version,
                       error_code& /*error*/) override {
    head_->method = method;
    head_->target = target;
    head_->http10 = version == 10;
  }

  void on_response_impl(int code, BeastView /*reason*/, int version, error_code& error) override {
    head_->status = code;
    head_->http10 = version == 10;
    if (code < kStatusContinue) error = beast::error::bad_status;
  }

  void on_field_impl(beast::field field, BeastView name, BeastView value,
                     error_code& error) override {
    if (fields_->size() >= max_fields_) {
      error = beast::error::header_limit;
      return;
    }
    fields_->Add(name, value);
    if (head_ == nullptr) return;
    if (field == beast::field::host) ++head_->hosts;
    if (field == beast::field::expect) head_->has_expect = true;
    if (field == beast::field::transfer_encoding) ++codings_;
  }

#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::field field, BeastView name, BeastView value,
                             error_code& error) override {
    on_field_impl(field, name, value, error);
  }
#endif

  void on_chunk_header_impl(uint64_t size, BeastView extensions, error_code& error) override {
    // Beast lets a quoted extension hold a line feed, at which another parser would end the line.
    if (std::ranges::any_of(extensions, IsControl)) error = beast::error::bad_chunk_extension;
    in_chunk_ = size > 0;
  }

  size_t on_chunk_body_impl(uint64_t remaining, BeastView data, error_code& /*error*/) override {
    const size_t size = std::min(data.size(), output_.size());
    std::copy_n(data.data(), size, output_.data());
    output_ = output_.subspan(size);
    in_chunk_ = size < remaining;
    return size;
  }

  // A body that is not chunked needs no parsing, and goes straight to its reader.
  size_t on_body_impl(BeastView /*data*/, error_code& /*error*/) override { return 0; }
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/,
                         error_code& /*error*/) override {}
  void on_header_impl(error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  size_t max_fields_;
  Head* head_;  // Null once in the body.
  Header* fields_;
  std::span<char> output_;
  int codings_ = 0;
  bool in_chunk_ = false;
};

bool NamesAnotherVersion(std::string_view text) {
  const std::string_view line = text.substr(0, text.find('\r'));
  const std::string_view version = line.substr(line.rfind(' ') + 1);
  constexpr std::string_view kDigits = "0123456789";
  return std::ranges::count(line, ' ') <= 2 && version.size() == 8 &&
         version.starts_with("HTTP/") && version[6] == '.' &&
         kDigits.find(version[5]) != std::string_view::npos &&
         kDigits.find(version[7]) != std::string_view::npos;
}

[[gnu::cold]] absl::Status SyntaxError(const error_code& error, std::string_view text) {
  if (error == beast::error::header_limit) {
    return absl::ResourceExhaustedError("too many header fields, or too long a folded one");
  }
  if (error == beast::error::bad_version && NamesAnotherVersion(text)) {
    return absl::FailedPreconditionError("unsupported protocol version");
  }
  return absl::InvalidArgumentError(absl::StrCat("malformed HTTP message: ", error.message()));
}

// Beast takes "gzip, chunked" for chunked, and ignores a coding that it does not know.
absl::Status CheckCoding(const Head& head, const Header& header, int codings) {
  if (head.http10 || header.Has("Content-Length")) {
    return absl::InvalidArgumentError("Transfer-Encoding with Content-Length or HTTP/1.0");
  }
  if (codings > 1 || !EqualFold(header.Get("Transfer-Encoding"), "chunked")) {
    return absl::UnimplementedError("unsupported transfer encoding");
  }
  return absl::OkStatus();
}

template <bool kRequest>
class BeastParser final : public Parser {
 public:
  explicit BeastParser(bool bodiless) : bodiless_(bodiless) {}

  absl::Status CheckStartLine(std::string_view line) override {
    Head head;
    Header header;
    error_code error;
    Message<kRequest>(0, head, header).Put(line, error);
    return error == beast::error::need_more ? absl::OkStatus() : SyntaxError(error, line);
  }

  absl::Status ParseHead(std::string_view text, size_t max_fields, Head& head,
                         Header& header) override {
    head = Head();
    Message<kRequest>& message = message_.emplace(max_fields, head, header);
    message.skip(bodiless_);
    error_code error;
    message.Put(text, error);
    if (error) return SyntaxError(error, text);
    head.keep_alive = message.keep_alive();
    if (message.is_done()) {
      head.length = 0;
    } else if (const auto length = message.content_length()) {
      head.length = *length;
      if (*length > std::numeric_limits<int64_t>::max()) {
        return SyntaxError(beast::error::bad_content_length, text);
      }
    } else {
      head.chunked = message.chunked();
    }
    return message.codings() == 0 ? absl::OkStatus() : CheckCoding(head, header, message.codings());
  }

  absl::StatusOr<Progress> ParseChunks(std::string_view input, std::span<char> output,
                                       Header& trailer) override {
    Message<kRequest>& message = *message_;  // ParseHead came first.
    message.DecodeInto(output, trailer);
    size_t consumed = 0;
    // With the output full it still takes framing, so that the end is seen with the last byte.
    while (consumed < input.size() && !message.is_done() &&
           (message.room() > 0 || !message.in_chunk())) {
      error_code error;
      consumed += message.Put(input.substr(consumed), error);
      if (error == beast::error::need_more) break;
      if (error) return SyntaxError(error, {});
    }
    return Progress{consumed, output.size() - message.room(), message.is_done()};
  }

 private:
  bool bodiless_;
  std::optional<Message<kRequest>> message_;
};

}  // namespace

std::unique_ptr<Parser> Parser::ForRequests() { return std::make_unique<BeastParser<true>>(false); }

std::unique_ptr<Parser> Parser::ForResponses(bool bodiless) {
  return std::make_unique<BeastParser<false>>(bodiless);
}

}  // namespace detail

std::string_view StatusText(int code) {
  namespace beast = boost::beast::http;
  if (code == kStatusEarlyHints) return "Early Hints";  // Older versions of Beast lack it.
  const beast::status status = beast::int_to_status(code);
  if (status == beast::status::unknown) return {};
  return beast::obsolete_reason(status);
}

}  // namespace goro::http
