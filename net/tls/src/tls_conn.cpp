// Handshakes, reads, writes and closes a TLS connection.
#include "tls_conn.hpp"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <mutex>

#include "status.hpp"

namespace goro::tls {
namespace {

using Step = Session::Step;

constexpr size_t kRecordSize = size_t{16} * 1024;
// How much of a long write is encrypted before any is sent.
constexpr size_t kBatchSize = 4 * kRecordSize;
// Room for a batch and the headers of its records.
constexpr size_t kRecordOverhead = 256;
// A larger output buffer is freed after use.
constexpr size_t kKeptOutput = 1024;
// What a peer may make us owe it, by messages that need an answer, while it does not read.
constexpr size_t kMaxUnsent = 4 * kBatchSize;
// How long a last alert may take to go out.
constexpr std::chrono::seconds kAlertTime{5};

absl::Status TlsError(std::string_view call, int error) {
  return detail::Prefixed("tls", detail::SystemError(call, error));
}

}  // namespace

TlsConn::~TlsConn() {
  inner_.OnHangup(nullptr);
  if (!closed_.load()) Close().IgnoreError();
}

absl::Status TlsConn::Begin() {
  if (closed_.load()) [[unlikely]]
    return TlsError({}, detail::kClosedError);
  return Handshake();
}

absl::Status TlsConn::Handshake() {
  if (established_.load(std::memory_order_acquire)) [[likely]]
    return absl::OkStatus();
  const std::scoped_lock turn(handshake_turn_);
  if (!established_.load(std::memory_order_relaxed) && handshake_failure_.ok()) {
    handshake_failure_ = RunHandshake();
    established_.store(handshake_failure_.ok(), std::memory_order_release);
  }
  return handshake_failure_;
}

absl::Status TlsConn::RunHandshake() {
  const std::scoped_lock read_turn(read_turn_);
  const std::scoped_lock write_turn(write_turn_);
  while (true) {
    std::unique_lock lock(mutex_);
    const Step step = session_.Handshake();
    if (!session_.has_input()) input_.reset();
    if (step == Step::kDone && session_.OutputCanWait()) return absl::OkStatus();
    absl::Status failure = session_.failure();
    lock.unlock();
    if (step == Step::kEnded) return absl::UnavailableError("tls: closed during the handshake");
    if (step == Step::kFailed) inner_.SetWriteDeadline(Now() + kAlertTime).IgnoreError();
    failure.Update(Flush());
    if (!failure.ok() || step == Step::kDone) return failure;
    if (absl::Status status = Receive(); !status.ok()) return status;
  }
}

absl::StatusOr<ConnectionState> TlsConn::State() {
  if (absl::Status status = Handshake(); !status.ok()) return status;
  const std::scoped_lock lock(mutex_);
  return session_.Describe();
}

absl::Status TlsConn::Receive() {
  if (input_ == nullptr) {
    if (absl::Status status = inner_.WaitReadable(); !status.ok()) return status;
    input_ = std::make_unique_for_overwrite<InputBuffer>();
  }
  const absl::StatusOr<size_t> count = inner_.Read(*input_);
  if (!count.ok()) return count.status();
  if (*count == 0) {
    return absl::UnavailableError(established_.load(std::memory_order_relaxed)
                                      ? "tls: unexpected EOF: closed without close_notify"
                                      : "tls: unexpected EOF: closed during the handshake");
  }
  const std::scoped_lock lock(mutex_);
  session_.Give({input_->data(), *count});
  return absl::OkStatus();
}

absl::StatusOr<size_t> TlsConn::Read(std::span<char> buffer) {
  if (absl::Status status = Begin(); !status.ok()) return status;
  if (buffer.empty()) return 0;
  const std::scoped_lock turn(read_turn_);
  while (true) {
    std::unique_lock lock(mutex_);
    const size_t owed = session_.output().size();
    size_t count = 0;
    const Step step = session_.Decrypt(buffer, count);
    if (!session_.has_input()) input_.reset();
    const bool must_answer = session_.output().size() > owed;
    absl::Status status = step == Step::kFailed ? session_.failure() : absl::OkStatus();
    const bool failed = !session_.failure().ok();
    lock.unlock();
    if (must_answer) [[unlikely]]
      status.Update(Answer(failed));
    if (step == Step::kDone || step == Step::kEnded) return count;
    if (status.ok()) status = Receive();
    if (!status.ok()) return status;
  }
}

absl::Status TlsConn::Answer(bool failed) {
  const std::unique_lock turn(write_turn_, std::try_to_lock);
  if (turn.owns_lock()) {
    if (failed) inner_.SetWriteDeadline(Now() + kAlertTime).IgnoreError();
    Flush().IgnoreError();  // The next Write reports it.
  }
  {
    const std::scoped_lock lock(mutex_);
    if (session_.output().size() <= kMaxUnsent) return absl::OkStatus();
  }
  inner_.Close().IgnoreError();
  return absl::ResourceExhaustedError("tls: the peer asks for answers that it does not read");
}

absl::Status TlsConn::WaitReadable() {
  if (absl::Status status = Begin(); !status.ok()) return status;
  const std::scoped_lock turn(read_turn_);
  {
    const std::scoped_lock lock(mutex_);
    if (session_.MayDecrypt()) return absl::OkStatus();
  }
  return inner_.WaitReadable();
}

absl::Status TlsConn::Write(std::span<const std::string_view> pieces, size_t& written) {
  if (absl::Status status = Begin(); !status.ok()) return status;
  const std::scoped_lock turn(write_turn_);
  if (said_goodbye_) return TlsError("write", EPIPE);
  std::string joined;  // Short pieces share a record.
  size_t batched = 0;
  for (size_t i = 0; i < pieces.size() && write_failure_.ok(); ++i) {
    for (std::string_view rest = pieces[i]; !rest.empty() && write_failure_.ok();) {
      const bool alone = joined.empty() && (rest.size() >= kRecordSize || i + 1 == pieces.size());
      const std::string_view part =
          rest.substr(0, alone ? kBatchSize : kRecordSize - joined.size());
      rest.remove_prefix(part.size());
      batched += part.size();
      if (alone) {
        Encrypt(part);
      } else if (joined.append(part).size() == kRecordSize) {
        Encrypt(joined);
        joined.clear();
      }
      if (batched >= kBatchSize && joined.empty() && Flush().ok()) {
        written += std::exchange(batched, 0);
      }
    }
  }
  if (!joined.empty()) Encrypt(joined);
  if (Flush().ok()) written += batched;
  return write_failure_;
}

void TlsConn::Encrypt(std::string_view data) {
  const std::scoped_lock lock(mutex_);
  session_.output().reserve(session_.output().size() + data.size() + kRecordOverhead);
  if (session_.Encrypt(data) != Step::kDone) {
    write_failure_.Update(session_.failure());
    write_failure_.Update(TlsError("write", EPIPE));
  }
}

absl::Status TlsConn::Flush() {
  if (!write_failure_.ok()) return write_failure_;
  {
    const std::scoped_lock lock(mutex_);
    sending_.swap(session_.output());
  }
  if (!sending_.empty()) write_failure_ = inner_.Write(sending_);
  sending_.clear();
  if (sending_.capacity() > kKeptOutput) sending_.shrink_to_fit();
  return write_failure_;
}

absl::Status TlsConn::SayGoodbye() {
  if (!std::exchange(said_goodbye_, true) && write_failure_.ok()) {
    const std::scoped_lock lock(mutex_);
    session_.SayGoodbye();
  }
  return Flush();
}

absl::Status TlsConn::CloseWrite() {
  if (absl::Status status = Begin(); !status.ok()) return status;
  const std::scoped_lock turn(write_turn_);
  absl::Status status = SayGoodbye();
  if (status.ok()) inner_.CloseWrite().IgnoreError();  // Not every Conn can, and none needs to.
  return status;
}

absl::Status TlsConn::Close() {
  if (closed_.exchange(true)) return TlsError({}, detail::kClosedError);
  absl::Status status;
  if (established_.load(std::memory_order_acquire)) {
    // A Write that is under way is being interrupted, and the stream must not look complete.
    const std::unique_lock turn(write_turn_, std::try_to_lock);
    if (turn.owns_lock() && write_failure_.ok()) {
      inner_.SetWriteDeadline(Now() + kAlertTime).IgnoreError();
      // That the peer has gone first is no failure. That it will see a cut stream is.
      if (absl::Status sent = SayGoodbye(); absl::IsDeadlineExceeded(sent)) {
        status = detail::Prefixed("tls: close_notify was not sent", sent);
      }
    }
  }
  status.Update(inner_.Close());
  return status;
}

}  // namespace goro::tls
