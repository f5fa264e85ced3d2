// Goroutine stacks: fixed reservations that the kernel commits page by page, each above a guard.
#pragma once

#include <cstddef>
#include <cstdint>

#include "slab_pool.hpp"

namespace goro::detail {

// Libraries are built without stack probes, so the guard must be wider than their frames.
inline constexpr size_t kGuardSize = size_t{64} << 10;

// Kept apart from the memory that it describes, so that a free stack has no resident page.
struct Stack {
  enum class Guard : uint8_t {
    kNone,       // Never used yet.
    kMarked,     // By MADV_GUARD_INSTALL, for good.
    kProtected,  // By mprotect, for good.
    // The rest share a bounded set of guards: see stack_guard.cpp.
    kBare,
    kLent,
    kPinned,
  };

  [[nodiscard]] size_t size() const { return size_t{1} << size_log2; }
  [[nodiscard]] char* guard_start() const { return bottom - kGuardSize; }
  [[nodiscard]] bool shares_guard() const { return guard.load(kRelaxed) >= Guard::kBare; }

  Stack* next = nullptr;
  Slab<Stack>* slab = nullptr;
  char* bottom = nullptr;  // Null until first used.
  uint16_t top_gap = 0;    // Left unused, so that the tops of stacks fall in different cache sets.
  uint16_t loan = 0;       // Its place among the shared guards.
  uint8_t size_log2 = 0;
  bool dirty = false;  // Used since its pages were last dropped.
  Atomic<Guard> guard{Guard::kNone};
};

using StackCache = SlabCache<Stack, 16, 128>;

// Sizes are rounded up to a power of two, and go by its exponent. Set once by InitStacks.
extern uint8_t default_stack_log2;
uint8_t StackLog2(size_t size);

void InitStacks();

// `cache` may be null. It is used only for the default size.
Stack* AllocateStack(StackCache* cache, uint8_t size_log2);
void FreeStack(StackCache* cache, Stack* stack);
void FlushStackCache(StackCache& cache);

// Gives the memory of the pooled stacks back to the kernel.
void TrimStacks();

}  // namespace goro::detail
