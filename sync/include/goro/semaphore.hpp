// A weighted semaphore.
#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "goro/context.hpp"
#include "goro/detail/wait_queue.hpp"

namespace goro {

// Bounds the use of something to `size` units. Waiters are served in order of arrival, so a large
// request holds back smaller ones behind it. Writes made before a Release are visible after the
// Acquire that it allows. It may be destroyed as soon as the last Acquire returns. Every call
// throws Panic if its number is negative.
class Semaphore {
 public:
  explicit Semaphore(int64_t size);
  Semaphore(const Semaphore&) = delete;
  Semaphore& operator=(const Semaphore&) = delete;
  ~Semaphore() = default;

  // Parks until it has taken `n` units. If `ctx` is done first, or already, it takes none and
  // returns ctx.Err(). A request for more than `size` waits for `ctx`, and holds nobody back.
  [[nodiscard]] absl::Status Acquire(const Context& ctx, int64_t n = 1);

  // Takes `n` units if they are free and nobody is waiting.
  [[nodiscard]] bool TryAcquire(int64_t n = 1);

  // Throws Panic, and changes nothing, if fewer than `n` units are held.
  void Release(int64_t n = 1);

 private:
  struct Request;

  bool TakeLocked(int64_t n);
  // Takes `request` out of the queue. Returns false if it has been granted.
  bool Withdraw(Request& request);
  // Grants the requests that now fit, and returns them as a chain for Announce.
  Request* GrantLocked();
  static void Announce(Request* granted);

  const int64_t size_;
  detail::BiasedLock lock_;
  int64_t free_;                  // Under lock_.
  detail::WaitQueue<> requests_;  // Under lock_.
};

}  // namespace goro
