// The life of a descriptor: opening, events, hangups, closing and reuse.
#include "descriptor.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <source_location>
#include <utility>

#include "goro/detail/spawn.hpp"
#include "goro/go.hpp"

namespace goro::detail {
namespace {

constinit BiasedLock pool_lock;
constinit Descriptor* pool = nullptr;  // Under pool_lock.

}  // namespace

OwnedFd::~OwnedFd() {
  if (fd_ >= 0) close(fd_);
}

Descriptor* Descriptor::TakeFromPool() {
  {
    const Section section(pool_lock);
    if (pool != nullptr) return std::exchange(pool, pool->next_free_);
  }
  return new Descriptor();
}

absl::StatusOr<Descriptor::Ptr> Descriptor::Open(OwnedFd fd) {
  Ptr self(TakeFromPool());
  for (Direction* side : {&self->reading_, &self->writing_}) {
    side->state_ = Direction::State::kOpen;
    side->readiness_.Open();
  }
  self->irregular_.store(false, std::memory_order_relaxed);  // Published by PollAdd.
  {
    const std::scoped_lock lock(self->control_);
    self->fd_ = fd.Release();
    self->closed_ = false;
  }
  const int error = PollAdd(self->fd_, *self);
  self->polled_ = error == 0;
  // epoll refuses a regular file, on which no call would block.
  if (error != 0 && error != EPERM) return SystemError("epoll_ctl", error);
  return self;
}

void Descriptor::Recycle::operator()(Descriptor* descriptor) const {
  std::function<void()> dropped;
  bool was_closed = false;
  {
    const std::scoped_lock lock(descriptor->control_);
    dropped = descriptor->ExchangeCallback(nullptr);
    was_closed = std::exchange(descriptor->closed_, true);
  }
  if (!was_closed) descriptor->CloseFd();
  const Section section(pool_lock);
  descriptor->next_free_ = std::exchange(pool, descriptor);
}

int Descriptor::Close(absl::FunctionRef<void()> before) {
  {
    const std::scoped_lock lock(control_);
    if (std::exchange(closed_, true)) return kClosedError;
  }
  before();
  const int error = CloseFd();
  if (watched_.load()) CheckHangup();
  return error;
}

int Descriptor::CloseFd() {
  reading_.readiness_.Close();
  writing_.readiness_.Close();
  for (Direction* side : {&reading_, &writing_}) const Direction::Turn wait_for_holder(*side);
  if (polled_) PollRemove(fd_);
  return close(fd_) == 0 || errno == EINTR ? 0 : errno;
}

absl::Status Descriptor::Control(net::ControlFunction function) {
  const std::scoped_lock lock(control_);
  if (closed_) return SystemError({}, kClosedError);
  return function(fd_);
}

void Descriptor::OnEvents(Thread& thread, uint32_t events, WakeList& woken) {
  constexpr uint32_t kFailed = EPOLLHUP | EPOLLERR;
  constexpr uint32_t kIrregular = kFailed | EPOLLRDHUP | EPOLLPRI;
  if ((events & kIrregular) != 0) {
    irregular_.store(true);  // Before the signal, so that whoever takes that sees this.
    if (watched_.load()) {
      const auto check = [](void* self) { static_cast<Descriptor*>(self)->CheckHangup(); };
      Spawn(thread, check, this, std::source_location::current(), /*internal=*/true, woken);
    }
  }
  if ((events & (EPOLLIN | kIrregular)) != 0) reading_.readiness_.Signal(thread, woken);
  if ((events & (EPOLLOUT | kFailed)) != 0) writing_.readiness_.Signal(thread, woken);
}

bool Descriptor::OnHangup(std::function<void()> callback) {
  const bool arming = callback != nullptr;
  bool suspect = false;
  {
    const std::scoped_lock lock(control_);
    callback = ExchangeCallback(std::move(callback));
    suspect = closed_ || irregular();
  }
  if (arming && suspect) CheckHangup();
  return callback != nullptr;
}

bool Descriptor::HungUp() {
  const std::scoped_lock lock(control_);
  return HungUpLocked();
}

void Descriptor::CheckHangup() {
  const std::scoped_lock lock(control_);
  if (hangup_callback_ != nullptr && HungUpLocked()) {
    const OutsideWaker until_started;
    Go(ExchangeCallback(nullptr));
  }
}

bool Descriptor::HungUpLocked() const {
  if (closed_) return true;
  if (!irregular()) return false;
  pollfd query{.fd = fd_, .events = POLLRDHUP, .revents = 0};
  while (poll(&query, 1, 0) < 0 && errno == EINTR) {
  }
  return (query.revents & (POLLRDHUP | POLLHUP)) != 0;
}

std::function<void()> Descriptor::ExchangeCallback(std::function<void()> callback) {
  const bool watched = callback != nullptr;
  if (watched != hangup_waker_.has_value()) {
    if (watched) {
      hangup_waker_.emplace();
    } else {
      hangup_waker_.reset();
    }
    watched_.store(watched);
  }
  hangup_callback_.swap(callback);
  return callback;
}

}  // namespace goro::detail
