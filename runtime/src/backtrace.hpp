// Unwinding a stack, which need not be the caller's. Nothing here calls malloc.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "frames.hpp"

namespace goro::detail {

// A stack's frames, innermost first. Each is an address within the instruction that it is at.
struct Backtrace {
  // Of a deeper stack, the frames after the first kInnermost are left out.
  static constexpr size_t kCapacity = 96;
  static constexpr size_t kInnermost = 64;

  void Add(uintptr_t pc);
  [[nodiscard]] std::span<const uintptr_t> frames() const { return std::span(pcs).first(size); }

  bool operator<(const Backtrace& other) const {
    return omitted != other.omitted
               ? omitted < other.omitted
               : std::ranges::lexicographical_compare(frames(), other.frames());
  }

  std::array<uintptr_t, kCapacity> pcs{};
  size_t size = 0;
  size_t omitted = 0;
  bool reached_entry = false;  // It ends at the start of a goroutine, whose frame is not listed.
};

// While one exists, a damaged stack ends its backtrace and not the process. Only the holder of
// the InspectionLock has one.
class Unwinder {
 public:
  Unwinder();
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;
  ~Unwinder();

  // The stack must not change meanwhile. If it is in a signal handler, the backtrace starts at the
  // frame that was interrupted.
  [[nodiscard]] Backtrace Walk(const Registers& from) const;

  // For a copy of a goroutine's stack, made at `original`, of which the frame pointer is unknown.
  // It changes the copy.
  [[nodiscard]] Backtrace WalkCopy(uintptr_t pc, std::span<uintptr_t> copy,
                                   uintptr_t original) const;
};

}  // namespace goro::detail
