// A connection in memory. It waits only on goro's own primitives, and so works under virtual time.
#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>

#include "goro/go.hpp"
#include "goro/mutex.hpp"
#include "goro/net/conn.hpp"
#include "readiness.hpp"
#include "status.hpp"

namespace goro::net {
namespace {

using detail::Readiness;

absl::Status PipeError(std::string_view operation, int error) {
  return detail::OperationError(operation, "pipe", {}, {}, detail::SystemError(operation, error));
}

// One direction. A writer offers its own bytes, and waits while readers copy them out. As on
// Go's pipe, and unlike on a socket, that the peer has gone is reported before a deadline.
//
// Lock order: a turn, then mutex_.
class Stream {
 public:
  Stream() {
    readable_.Open();
    writable_.Open();
  }

  // With no buffer, it only waits until there is something to read.
  absl::StatusOr<size_t> Read(std::span<char> buffer) {
    const std::scoped_lock turn(read_turn_);
    for (bool park = false;; park = true) {
      const int error = Readiness::ErrorOf(readable_.Await(park));
      const std::scoped_lock lock(mutex_);
      if (writer_gone_ && error != detail::kClosedError) return 0;
      if (error != 0) return PipeError("read", error);
      if (offered_.empty()) continue;
      const size_t count = std::min(offered_.size(), buffer.size());
      std::copy_n(offered_.begin(), count, buffer.begin());
      offered_.remove_prefix(count);
      if (offered_.empty()) writable_.Signal();
      return count;
    }
  }

  absl::Status Write(std::span<const std::string_view> pieces, size_t& written) {
    const std::scoped_lock turn(write_turn_);
    int error = Readiness::ErrorOf(writable_.Await(false));
    if (error == detail::kDeadlineError && HungUp()) error = EPIPE;
    for (const std::string_view piece : pieces) {
      if (error == 0) error = Offer(piece, written);
    }
    return error == 0 ? absl::OkStatus() : PipeError("write", error);
  }

  // The writer's end has closed, or only its writing.
  void EndWriting() { End(writer_gone_); }
  // The reader's end has closed.
  void EndReading() { End(reader_gone_); }

  bool OnHangup(std::function<void()> callback) {
    const std::scoped_lock lock(mutex_);
    hangup_callback_.swap(callback);
    StartCallbackIfDue();
    return callback != nullptr;
  }

  bool HungUp() {
    const std::scoped_lock lock(mutex_);
    return broken();
  }

  Readiness& readable() { return readable_; }
  Readiness& writable() { return writable_; }

 private:
  [[nodiscard]] bool broken() const { return writer_gone_ || reader_gone_; }

  int Offer(std::string_view piece, size_t& written) {
    std::unique_lock lock(mutex_);
    int error = broken() ? EPIPE : 0;
    offered_ = piece;
    readable_.Signal();
    while (error == 0 && !offered_.empty()) {
      lock.unlock();
      error = Readiness::ErrorOf(writable_.Await(true));
      lock.lock();
      if (offered_.empty()) {
        error = 0;
      } else if (error == 0 && broken()) {
        error = EPIPE;
      }
    }
    written += piece.size() - std::exchange(offered_, {}).size();
    return error;
  }

  void End(bool& gone) {
    const std::scoped_lock lock(mutex_);
    gone = true;
    readable_.Signal();
    writable_.Signal();
    StartCallbackIfDue();
  }

  void StartCallbackIfDue() {
    if (broken() && hangup_callback_ != nullptr) Go(std::exchange(hangup_callback_, nullptr));
  }

  Mutex read_turn_;
  Mutex write_turn_;
  Readiness readable_{detail::WaitReason::kPipe};
  Readiness writable_{detail::WaitReason::kPipe};

  Mutex mutex_;
  // Under mutex_.
  std::string_view offered_;
  bool writer_gone_ = false;
  bool reader_gone_ = false;
  std::function<void()> hangup_callback_;
};

class PipeConn final : public ConnImpl {
 public:
  PipeConn(std::shared_ptr<Stream> in, std::shared_ptr<Stream> out)
      : in_(std::move(in)), out_(std::move(out)) {}
  PipeConn(const PipeConn&) = delete;
  PipeConn& operator=(const PipeConn&) = delete;
  ~PipeConn() override {
    in_->OnHangup(nullptr);
    if (!closed_.load()) Shut();
  }

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    if (!buffer.empty()) return in_->Read(buffer);
    if (closed_.load()) return PipeError("read", detail::kClosedError);
    return 0;
  }
  absl::Status WaitReadable() override { return in_->Read({}).status(); }
  absl::Status Write(std::span<const std::string_view> pieces, size_t& written) override {
    return out_->Write(pieces, written);
  }

  absl::Status Close() override {
    if (closed_.exchange(true)) return PipeError("close", detail::kClosedError);
    Shut();
    return absl::OkStatus();
  }
  absl::Status CloseWrite() override {
    if (closed_.load()) return PipeError("close", detail::kClosedError);
    out_->EndWriting();
    return absl::OkStatus();
  }

  absl::Status SetReadDeadline(TimePoint deadline) override {
    return SetDeadline(in_->readable(), deadline);
  }
  absl::Status SetWriteDeadline(TimePoint deadline) override {
    return SetDeadline(out_->writable(), deadline);
  }
  Addr LocalAddr() override { return Addr::Named("pipe"); }
  Addr RemoteAddr() override { return LocalAddr(); }
  bool OnHangup(std::function<void()> callback) override {
    return in_->OnHangup(std::move(callback));
  }
  bool HungUp() override { return in_->HungUp(); }

 private:
  static absl::Status SetDeadline(Readiness& side, TimePoint deadline) {
    return side.SetDeadline(deadline) ? absl::OkStatus() : PipeError("set", detail::kClosedError);
  }

  void Shut() {
    in_->readable().Close();
    out_->writable().Close();
    in_->EndReading();
    out_->EndWriting();
  }

  const std::shared_ptr<Stream> in_;
  const std::shared_ptr<Stream> out_;
  std::atomic<bool> closed_{false};
};

}  // namespace

std::pair<Conn, Conn> Pipe() {
  const auto there = std::make_shared<Stream>();
  const auto back = std::make_shared<Stream>();
  return {Conn::Make<PipeConn>(back, there), Conn::Make<PipeConn>(there, back)};
}

}  // namespace goro::net
