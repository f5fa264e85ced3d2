// A non-blocking descriptor that many goroutines share: its readiness, its turns and its lifetime.
//
// A system call is made only while holding the turn of one direction, or control_. Close first
// marks the descriptor closed, then waits out every holder, and only then frees the number. So no
// call ever reaches the next owner of that number.
//
// The poller may deliver an event late, even to a later use of the same object. So objects are
// pooled and never freed, and an event proves nothing: it only makes somebody ask the kernel.
//
// Once a read on TCP has drained the socket, whatever arrives next raises an edge. So the next read
// parks at once, and saves the call that would return EAGAIN. That does not hold when an end of
// stream, an error or urgent data is queued behind the bytes, as their edge may be spent already.
// Any hint of those ends the saving for good.
//
// Lock order: a turn, then control_.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "goro/detail/poll.hpp"
#include "goro/detail/synctest.hpp"
#include "goro/errno.hpp"
#include "goro/mutex.hpp"
#include "goro/net/conn.hpp"
#include "readiness.hpp"
#include "status.hpp"

namespace goro::detail {

// Closes a descriptor that has not been handed on.
class OwnedFd {
 public:
  explicit OwnedFd(int fd = -1) : fd_(fd) {}
  OwnedFd(OwnedFd&& other) noexcept : fd_(other.Release()) {}
  OwnedFd& operator=(OwnedFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~OwnedFd();

  [[nodiscard]] int get() const { return fd_; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_;
};

struct IoResult {
  size_t count = 0;
  int error = 0;  // An errno, kClosedError, kDeadlineError, or 0.
};

// The reading or the writing side of a descriptor.
class Direction {
 public:
  // The right to make calls in this direction, for a scope.
  class Turn {
   public:
    explicit Turn(Direction& side) : side_(side), lock_(side.turn_) {}

    // Calls `call()`, which returns as a system call does, until it neither would block nor is
    // interrupted. It parks in between.
    template <class Call>
    IoResult Perform(Call call) {
      while (true) {
        const Readiness::Outcome outcome = side_.readiness_.Await(awaits_event());
        // The poller may be behind. What came in time is not lost to a call that we saved.
        last_look_ = outcome == Readiness::Outcome::kTimedOut && side_.state_ == State::kDrained;
        if (outcome != Readiness::Outcome::kReady && !last_look_) {
          return {.error = Readiness::ErrorOf(outcome)};
        }
        side_.state_ = State::kOpen;
        const ssize_t count = call();
        if (count >= 0) return {.count = static_cast<size_t>(count)};
        const int error = errno;
        if (error == EAGAIN) {
          side_.state_ = State::kBlocked;
        } else if (error != EINTR) {
          return {.error = error};
        }
      }
    }

    // Whether Perform will wait for an event before its first call.
    [[nodiscard]] bool awaits_event() const { return side_.state_ != State::kOpen; }

    // Whether the present call follows the deadline, and not an event.
    [[nodiscard]] bool last_look() const { return last_look_; }

    // Says that the next call would block, unless an event comes first.
    void MarkDrained() { side_.state_ = State::kDrained; }

    // Parks for at most `delay`: until the next event, the deadline or a close.
    void Pause(Duration delay) { side_.readiness_.Await(true, ToRealTime(delay.After(Now()))); }

   private:
    Direction& side_;
    std::scoped_lock<Mutex> lock_;
    bool last_look_ = false;
  };

  // Returns false after Close.
  bool SetDeadline(TimePoint deadline) { return readiness_.SetDeadline(deadline); }

 private:
  friend class Descriptor;
  enum class State : uint8_t {
    kOpen,     // A call may succeed.
    kDrained,  // We expect that it would block.
    kBlocked,  // It would have blocked.
  };

  Mutex turn_;
  State state_ = State::kOpen;  // Under turn_.
  Readiness readiness_{WaitReason::kIo};
};

class Descriptor final : private PollSource {
 public:
  struct Recycle {
    void operator()(Descriptor* descriptor) const;
  };
  // Closes it, if that has not been done, when nobody is using it any more.
  using Ptr = std::unique_ptr<Descriptor, Recycle>;

  // Starts watching `fd`, which is non-blocking.
  static absl::StatusOr<Ptr> Open(OwnedFd fd);

  // Use it only inside Turn::Perform, or while nobody else can close it.
  [[nodiscard]] int fd() const { return fd_; }
  Direction& reading() { return reading_; }
  Direction& writing() { return writing_; }

  // Whether there has been a hint of an end of stream, an error or urgent data.
  [[nodiscard]] bool irregular() const { return irregular_.load(); }

  // These are as Conn's. Close returns an error as IoResult has it, and calls `before` first unless
  // the descriptor is closed already.
  absl::Status Control(net::ControlFunction function);
  int Close(absl::FunctionRef<void()> before = [] {});
  bool OnHangup(std::function<void()> callback);
  bool HungUp();

 private:
  Descriptor() = default;
  ~Descriptor() = default;

  static Descriptor* TakeFromPool();
  void OnEvents(Thread& thread, uint32_t events, WakeList& woken) override;
  int CloseFd();
  // Starts the hangup callback, if there is one and its time has come.
  void CheckHangup();
  // Both under control_.
  [[nodiscard]] bool HungUpLocked() const;
  std::function<void()> ExchangeCallback(std::function<void()> callback);

  Direction reading_;
  Direction writing_;
  // Written only by Open.
  int fd_ = -1;
  bool polled_ = false;

  // Each side stores one and then loads the other, in sequential consistency. So either OnEvents
  // sees the callback, or OnHangup sees the hint.
  std::atomic<bool> irregular_{false};
  std::atomic<bool> watched_{false};

  Mutex control_;
  // Under control_.
  bool closed_ = true;
  std::optional<OutsideWaker> hangup_waker_;
  std::function<void()> hangup_callback_;

  Descriptor* next_free_ = nullptr;  // Under the pool's lock.
};

}  // namespace goro::detail
