// The kernel calls that the runtime makes from anywhere: none allocates, takes a libc lock or
// changes errno, so all are safe inside the runtime and in a signal handler.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <span>
#include <string_view>

#include "absl/strings/str_format.h"
#include "goro/detail/atomic.hpp"
#include "goro/errno.hpp"

namespace goro::detail {

// Nanoseconds, as a span or on the monotonic clock.
using Nanos = int64_t;
inline constexpr Nanos kMicrosecond = 1000;
inline constexpr Nanos kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanos kSecond = 1000 * kMillisecond;
inline constexpr Nanos kNever = INT64_MAX;

inline Nanos ReadClock(clockid_t clock = CLOCK_MONOTONIC) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

inline timespec ToTimespec(Nanos time) { return {time / kSecond, time % kSecond}; }

inline void CpuPause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

inline void SpinUntil(Nanos deadline) {
  while (ReadClock() < deadline) CpuPause();
}

// Restores errno at the end of a scope that stays on one thread.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

// Sleeps while `word` holds `expected`, or spuriously less. Returns false once `deadline` is past.
bool FutexWait(Atomic<uint32_t>& word, uint32_t expected, Nanos deadline = kNever);
void FutexWake(Atomic<uint32_t>& word, int threads = 1);

void SleepThread(Nanos duration);

// Has a timerfd expire once, at `time`.
void SetTimerFd(int fd, Nanos time);

// Zeroed memory that is committed as it is touched. Running out is fatal, and names `purpose`.
void* MapMemory(size_t size, const char* purpose);

// Ends the process with "fatal error: WHAT: " and the text of errno.
[[noreturn]] void FatalSystemError(const char* what);

// As much of a file as fits in `buffer`; empty if it cannot be read.
std::string_view ReadSmallFile(const char* path, std::span<char> buffer);

// The number of the system call in which a thread of this process is blocked, or kNoSystemCall.
// Nothing if /proc cannot be read, or under an emulator.
inline constexpr int kNoSystemCall = -1;
std::optional<int> SystemCallOf(pid_t tid);

void WriteToStderr(std::string_view text);

// Writes one line, "goro: ...", to stderr.
template <class... Args>
void Warn(const absl::FormatSpec<Args...>& format, const Args&... args) {
  std::array<char, 400> message{};
  absl::SNPrintF(message.data(), message.size(), format, args...);
  std::array<char, 416> line{};
  absl::SNPrintF(line.data(), line.size(), "goro: %s\n", message.data());
  WriteToStderr(line.data());
}

}  // namespace goro::detail
