// The netpoller as the net module sees it: edge-triggered readiness, delivered by the Ps.
#pragma once

#include <cstdint>

#include "goro/detail/park.hpp"

namespace goro::detail {

// Receives the events of one descriptor. An event that was fetched just before PollRemove may be
// delivered after it. So a source is reused but never freed, and takes each event as a hint.
class PollSource {
 public:
  // Runs inside the runtime on any thread, with no lock held. `events` are epoll's. The goroutines
  // that it adds to `woken` are woken after it returns.
  virtual void OnEvents(Thread& thread, uint32_t events, WakeList& woken) = 0;

 protected:
  ~PollSource() = default;
};

// Watches `fd` for EPOLLIN, EPOLLOUT, EPOLLRDHUP and EPOLLPRI edges. Returns 0 or an errno. Call
// both outside the runtime. Park with WaitReason::kIo to wait for an event.
[[nodiscard]] int PollAdd(int fd, PollSource& source);
void PollRemove(int fd);

}  // namespace goro::detail
