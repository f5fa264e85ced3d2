#include "system.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "goro/detail/sanitizers.hpp"
#include "goro/panic.hpp"

namespace goro::detail {

// The barrier keeps the optimizer, LTO included, from finding that this function is const too.
[[gnu::noinline]] int* ErrnoAddress() noexcept {
  asm volatile("" ::: "memory");
  return __errno_location();
}

bool FutexWait(Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  const KeepErrno keep;
  const timespec until = ToTimespec(deadline);
  // ThreadSanitizer runs a signal's handler only once the call has returned. One with a deadline
  // does return, where one without is restarted.
  const bool endless = deadline == kNever && !kThreadSanitizer;
  return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, endless ? nullptr : &until,
                 nullptr, FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno != ETIMEDOUT;
}

void FutexWake(Atomic<uint32_t>& word, int threads) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, threads);
}

void SleepThread(Nanos duration) {
  const timespec span = ToTimespec(duration);
  clock_nanosleep(CLOCK_MONOTONIC, 0, &span, nullptr);
}

void SetTimerFd(int fd, Nanos time) {
  const KeepErrno keep;
  const itimerspec setting{.it_interval = {}, .it_value = ToTimespec(time > 0 ? time : 1)};
  timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, nullptr);
}

void* MapMemory(size_t size, const char* purpose) {
  const KeepErrno keep;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    std::array<char, 128> what{};
    absl::SNPrintF(what.data(), what.size(), "out of memory: cannot map %d bytes for %s", size,
                   purpose);
    FatalSystemError(what.data());
  }
  madvise(memory, size, MADV_NOHUGEPAGE);
  return memory;
}

void FatalSystemError(const char* what) {
  std::array<char, 256> message{};
  absl::SNPrintF(message.data(), message.size(), "%s: %s", what, strerrordesc_np(errno));
  Fatal(message.data());
}

std::string_view ReadSmallFile(const char* path, std::span<char> buffer) {
  const KeepErrno keep;
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const ssize_t size = read(fd, buffer.data(), buffer.size());
  close(fd);
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

std::optional<int> SystemCallOf(pid_t tid) {
  const auto ask = [](pid_t thread) -> std::optional<int> {
    std::array<char, 64> buffer{};
    absl::SNPrintF(buffer.data(), buffer.size(), "/proc/self/task/%d/syscall", thread);
    const std::string_view line = ReadSmallFile(buffer.data(), buffer);
    if (line.empty()) return std::nullopt;
    int number = kNoSystemCall;
    std::from_chars(line.data(), line.data() + line.size(), number);
    return number;
  };
  // A thread that asks about itself is in read. Under an emulator the numbers are the host's.
  return ask(gettid()) == SYS_read ? ask(tid) : std::nullopt;
}

void WriteToStderr(std::string_view text) {
  const KeepErrno keep;
  while (!text.empty()) {
    const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
    if (written < 0 && errno != EINTR) return;
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
}

}  // namespace goro::detail
