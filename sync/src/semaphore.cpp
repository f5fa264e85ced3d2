// Semaphore's queue of requests.
#include "goro/semaphore.hpp"

#include <cstdint>

#include "goro/chan.hpp"
#include "goro/detail/gate.hpp"
#include "goro/panic.hpp"
#include "goro/select.hpp"

namespace goro {
namespace {

int64_t CheckWeight(int64_t n) {
  if (n < 0) detail::ThrowPanic("semaphore: negative weight");
  return n;
}

}  // namespace

// Once granted, it must stay until it has been told so: by `ready`, or by `gate` where that is nil.
struct Semaphore::Request : detail::Waiter {
  Request(int64_t units, bool cancellable)
      : Waiter{}, n(units), ready(cancellable ? Chan<>() : Chan<>(nullptr)) {}

  const int64_t n;
  const Chan<> ready;
  detail::Gate gate;
  Request* next_granted = nullptr;
};

Semaphore::Semaphore(int64_t size) : size_(CheckWeight(size)), free_(size) {}

absl::Status Semaphore::Acquire(const Context& ctx, int64_t n) {
  CheckWeight(n);
  if (absl::Status error = ctx.Err(); !error.ok()) return error;
  if (TryAcquire(n)) return absl::OkStatus();
  const RecvChan<> done = ctx.Done();
  if (n > size_) {
    (void)done.Recv();
    return ctx.Err();
  }

  Request request(n, static_cast<bool>(done));
  {
    const detail::Section section(lock_);
    if (TakeLocked(n)) return absl::OkStatus();
    requests_.PushBack(request);
  }
  if (!done) {
    request.gate.Wait(detail::WaitReason::kSemaphore);
    return absl::OkStatus();
  }
  if (Select(Recv(request.ready), Recv(done)) == 1) {
    if (Withdraw(request)) return ctx.Err();
    (void)request.ready.Recv();
  }
  absl::Status error = ctx.Err();
  if (!error.ok()) Release(n);
  return error;
}

bool Semaphore::TryAcquire(int64_t n) {
  CheckWeight(n);
  const detail::Section section(lock_);
  return TakeLocked(n);
}

void Semaphore::Release(int64_t n) {
  CheckWeight(n);
  bool held = false;
  Request* granted = nullptr;
  {
    const detail::Section section(lock_);
    held = n <= size_ - free_;
    if (held) {
      free_ += n;
      granted = GrantLocked();
    }
  }
  if (!held) detail::ThrowPanic("semaphore: released more than held");
  Announce(granted);
}

bool Semaphore::TakeLocked(int64_t n) {
  if (n > free_ || !requests_.empty()) return false;
  free_ -= n;
  return true;
}

bool Semaphore::Withdraw(Request& request) {
  Request* granted = nullptr;
  {
    const detail::Section section(lock_);
    if (!requests_.Remove(request)) return false;
    granted = GrantLocked();  // It may have been holding smaller ones back.
  }
  Announce(granted);
  return true;
}

Semaphore::Request* Semaphore::GrantLocked() {
  Request* granted = nullptr;
  Request** end = &granted;
  while (auto* first = static_cast<Request*>(requests_.front())) {
    if (first->n > free_) break;
    free_ -= first->n;
    requests_.PopFront();
    *end = first;
    end = &first->next_granted;
  }
  return granted;
}

void Semaphore::Announce(Request* granted) {
  while (granted != nullptr) {
    Request& request = *granted;
    granted = request.next_granted;
    if (request.ready) {
      request.ready.Close();
    } else {
      request.gate.Open();
    }
  }
}

}  // namespace goro
