// Puts a server's responses on their connection, in order and under its timeouts.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "goro/mutex.hpp"
#include "goro/timer.hpp"
#include "server_state.hpp"

namespace goro::http::detail {

// It belongs to whoever writes the response. Only SendContinue is for the body's reader.
class Sender {
 public:
  void Attach(const Connection& connection) { connection_ = &connection; }

  // Replaces the stall timeout, or with nullopt restores it.
  void SetDeadline(std::optional<TimePoint> deadline) { deadline_ = deadline; }

  // Writes what is held, and then both pieces. Only `data` may be large.
  absl::Status Send(std::string_view framed, std::string_view data = {});

  // Keeps a whole response back to share a write with those of the requests pipelined behind it. If
  // the next handler is slow, a timer sends it after a millisecond.
  absl::Status Hold(std::string_view response);
  absl::Status FlushHeld() { return holding_ ? Release() : absl::OkStatus(); }

  // The client waits for "100 Continue" before it sends the body. Nothing may be held.
  void OweContinue() { owes_continue_ = true; }
  // Sends that, if it is still owed.
  absl::Status SendContinue();
  // Makes sure that it is not sent from now on. Returns whether it was still owed.
  bool WithdrawContinue();

 private:
  struct Backlog;

  [[nodiscard]] TimePoint NextDeadline() const;
  absl::Status Release();

  const Connection* connection_ = nullptr;
  std::optional<TimePoint> deadline_;

  bool holding_ = false;
  std::shared_ptr<Backlog> backlog_;  // Shared with the timer's goroutine.
  Timer timer_;                       // Nil unless `holding_`.

  Mutex continue_mutex_;                    // Held while "100 Continue" is being sent.
  std::atomic<bool> owes_continue_{false};  // Cleared under `continue_mutex_`.
};

}  // namespace goro::http::detail
