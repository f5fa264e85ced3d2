// One edge-triggered epoll instance. It also holds an eventfd and a timerfd, which end the
// watcher's sleep: epoll's own timeout counts whole milliseconds. Those two are level-triggered, so
// that a P which polls in passing cannot take the watcher's wake-up.
#include "poller.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "goro/detail/poll.hpp"
#include "scheduler.hpp"
#include "start.hpp"

namespace goro::detail {
namespace {

// Set once.
int epoll_fd = -1;
int interrupt_fd = -1;
int timer_fd = -1;

Atomic<int64_t> sources{0};
Nanos timer_deadline = kNever;  // Under the scheduler's lock.

using Events = std::array<epoll_event, 256>;

void AddControl(int& fd) {
  epoll_event event{.events = EPOLLIN, .data = {.ptr = &fd}};
  if (epoll_fd < 0 || fd < 0 || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0) {
    FatalSystemError("cannot start the netpoller");
  }
}

std::span<const epoll_event> Fetch(Events& events, int timeout) {
  const int count = epoll_wait(epoll_fd, events.data(), static_cast<int>(events.size()), timeout);
  if (count < 0 && errno != EINTR) FatalSystemError("epoll_wait (was its descriptor closed?)");
  return std::span(events).first(static_cast<size_t>(std::max(count, 0)));
}

void Drain(int fd) {
  const SchedulerLock lock;
  // A watcher that is only on its way to the poller counts on the timer's setting too.
  if (scheduler.watcher_in_poller || scheduler.watch.state() == Watch::State::kAsleep) return;
  uint64_t count = 0;
  if (read(fd, &count, sizeof(count)) > 0 && fd == timer_fd) timer_deadline = kNever;
}

void Deliver(Machine& machine, std::span<const epoll_event> events, WakeList& woken) {
  for (const epoll_event& event : events) {
    void* target = event.data.ptr;
    if (target == &interrupt_fd || target == &timer_fd) {
      Drain(*static_cast<int*>(target));
    } else {
      static_cast<PollSource*>(target)->OnEvents(machine, event.events, woken);
    }
  }
}

}  // namespace

void InitPoller() {
  epoll_fd = epoll_create1(EPOLL_CLOEXEC);
  interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
  AddControl(interrupt_fd);
  AddControl(timer_fd);
}

int PollAdd(int fd, PollSource& source) {
  StartRuntime();
  epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI | EPOLLET,
                    .data = {.ptr = &source}};
  if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0) return errno;
  sources.fetch_add(1, kRelaxed);
  return 0;
}

void PollRemove(int fd) {
  StartRuntime();  // Refuses a forked child, which shares the epoll instance with its parent.
  const KeepErrno keep;
  epoll_ctl(epoll_fd, EPOLL_CTL_DEL, fd, nullptr);
  sources.fetch_sub(1, kRelaxed);
}

bool PollerInUse() { return sources.load(kRelaxed) > 0; }

bool PollerHasEvents() {
  pollfd query{.fd = epoll_fd, .events = POLLIN, .revents = 0};
  return PollerInUse() && poll(&query, 1, 0) > 0;
}

void Poll(Machine& machine, WakeList& woken) {
  Events events;
  Deliver(machine, Fetch(events, 0), woken);
}

void SleepInPoller(Machine& machine, WakeList& woken) {
  Events events;
  const std::span fetched = Fetch(events, -1);
  {
    SchedulerLock lock;
    scheduler.watcher_in_poller = false;
    lock.SetWatch(Watch::State::kAwake);
  }
  Deliver(machine, fetched, woken);
}

void InterruptPoller() {
  const KeepErrno keep;
  eventfd_write(interrupt_fd, 1);
}

void WakePollerBy(Nanos deadline) {
  // A setting that is too early is kept: waking once for nothing is cheaper than following every
  // timeout that is pushed back.
  if (deadline >= timer_deadline) return;
  timer_deadline = deadline;
  SetTimerFd(timer_fd, deadline);
}

}  // namespace goro::detail
