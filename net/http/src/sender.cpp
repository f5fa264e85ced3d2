// Slices large writes, and gathers the responses to pipelined requests.
#include "sender.hpp"

#include <chrono>
#include <mutex>
#include <utility>

#include "buffer.hpp"
#include "deadline.hpp"

namespace goro::http::detail {
namespace {

constexpr size_t kMostHeld = size_t{32} << 10;
constexpr std::chrono::milliseconds kLongestHold(1);

}  // namespace

// A timer that fires late finds nothing here, or sends a later batch a little early.
struct Sender::Backlog {
  // `mutex` is held.
  void Send() {
    if (!responses.empty() && status.ok()) {
      LimitWrites(conn, DeadlineIn(timeout));
      status = conn.Write(responses.view());
    }
    responses.Clear();
  }

  Mutex mutex;  // Guards the rest.
  net::Conn conn;
  goro::detail::Duration timeout = std::chrono::seconds(0);
  Buffer responses;
  absl::Status status;
};

TimePoint Sender::NextDeadline() const {
  return deadline_ ? *deadline_ : DeadlineIn(connection_->server.options().stall_timeout);
}

absl::Status Sender::Send(std::string_view framed, std::string_view data) {
  if (holding_) {
    absl::Status status = Hold(std::exchange(framed, {}));
    status.Update(FlushHeld());
    if (!status.ok()) return status;
  }
  return WriteSliced(connection_->conn, framed, data, [this] { return NextDeadline(); });
}

absl::Status Sender::Hold(std::string_view response) {
  if (!backlog_) backlog_ = std::make_shared<Backlog>();
  std::unique_lock lock(backlog_->mutex);
  if (!holding_) {
    backlog_->conn = connection_->conn;
    backlog_->timeout = connection_->server.options().stall_timeout;
  }
  // With nothing in the backlog there is no timer yet, or it has fired.
  if (backlog_->responses.empty()) {
    timer_ = AfterFunc(kLongestHold, [backlog = backlog_] {
      const std::scoped_lock late(backlog->mutex);
      backlog->Send();
    });
  }
  holding_ = true;
  backlog_->responses.Append(response);
  const bool full = backlog_->responses.size() >= kMostHeld;
  lock.unlock();
  return full ? Release() : absl::OkStatus();
}

absl::Status Sender::Release() {
  holding_ = false;
  std::exchange(timer_, {}).Stop();
  const std::scoped_lock lock(backlog_->mutex);
  backlog_->Send();
  backlog_->responses.Recycle();
  backlog_->conn = nullptr;
  return std::exchange(backlog_->status, absl::OkStatus());
}

absl::Status Sender::SendContinue() {
  if (!owes_continue_) return absl::OkStatus();
  const std::scoped_lock lock(continue_mutex_);
  if (!owes_continue_) return absl::OkStatus();
  LimitWrites(connection_->conn, NextDeadline());
  absl::Status status = connection_->conn.Write("HTTP/1.1 100 Continue\r\n\r\n");
  owes_continue_ = false;  // Only now, so that a final response cannot overtake it.
  return status;
}

bool Sender::WithdrawContinue() {
  if (!owes_continue_) return false;
  const std::scoped_lock lock(continue_mutex_);
  return owes_continue_.exchange(false);
}

}  // namespace goro::http::detail
