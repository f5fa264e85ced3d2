// Holds SIGPIPE back on this thread for one call. The process's settings are never touched.
#include "sigpipe.hpp"

#include <csignal>
#include <ctime>

#include "goro/errno.hpp"

namespace goro::detail {

ssize_t WithoutSigpipe(size_t size, absl::FunctionRef<ssize_t()> write) {
  sigset_t sigpipe;
  sigemptyset(&sigpipe);
  sigaddset(&sigpipe, SIGPIPE);
  sigset_t other;
  pthread_sigmask(SIG_BLOCK, &sigpipe, &other);
  const bool was_blocked = sigismember(&other, SIGPIPE) == 1;
  // One that was pending already is the user's, and ours would merge with it.
  const bool was_pending =
      was_blocked && sigpending(&other) == 0 && sigismember(&other, SIGPIPE) == 1;

  const ssize_t result = write();
  const int error = errno;

  // The reader may also go in the middle of a write, which then returns a count.
  const bool raised = result < 0 ? error == EPIPE : static_cast<size_t>(result) < size;
  if (raised && !was_pending) {
    const timespec now{};
    while (sigtimedwait(&sigpipe, nullptr, &now) < 0 && errno == EINTR) {
    }
  }
  if (!was_blocked) pthread_sigmask(SIG_UNBLOCK, &sigpipe, nullptr);
  errno = error;
  return result;
}

}  // namespace goro::detail
