#include "stack.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "settings.hpp"
#include "stack_guard.hpp"

namespace goro::detail {
namespace {

constexpr int kMinLog2 = std::countr_zero(kMinStackSize);
constexpr int kMaxLog2 = std::countr_zero(kMaxStackSize);

// A slab is its header and records, then guards and stacks in turn. The header's room is a whole
// page on every architecture, though only its first 4 KiB are touched.
constexpr size_t kHeaderRoom = size_t{64} << 10;
constexpr size_t kMostPerSlab = (4096 - sizeof(Slab<Stack>)) / sizeof(Stack);
constexpr size_t kSlabGoal = size_t{64} << 20;

constexpr size_t kSpreadStacks = 2048;

Atomic<size_t> stacks_in_use{0};
std::array<SlabPool<Stack>*, kMaxLog2 + 1> pools;

// An odd number of pages, or the tops of all stacks would compete for a few sets of the TLB.
size_t SlotSize(int size_log2) {
  const auto page = static_cast<size_t>(getpagesize());
  return ((kGuardSize + (size_t{1} << size_log2) + page - 1) / page | 1) * page;
}

[[gnu::noinline]] void PrepareFirstUse(Stack& stack, uint8_t size_log2) {
  const auto index = static_cast<size_t>(&stack - stack.slab->records());
  stack.size_log2 = size_log2;
  stack.bottom =
      reinterpret_cast<char*>(stack.slab) + kHeaderRoom + index * SlotSize(size_log2) + kGuardSize;
  // Spreading the tops over a whole page often costs a second one, so only as many stacks as a
  // cache could hold are spread so far.
  const size_t number = stacks_in_use.fetch_add(1, kRelaxed);
  stack.top_gap = static_cast<uint16_t>(
      number * 5 % (number < kSpreadStacks && size_log2 > kMinLog2 + 1 ? 56 : 8) * 64);
  InstallGuard(stack);
}

}  // namespace

uint8_t default_stack_log2;

uint8_t StackLog2(size_t size) { return static_cast<uint8_t>(std::bit_width(size - 1)); }

void InitStacks() {
  default_stack_log2 = StackLog2(GetSettings().stack_size);
  for (int size_log2 = kMinLog2; size_log2 <= kMaxLog2; ++size_log2) {
    const size_t slot = SlotSize(size_log2);
    const size_t count = std::clamp(kSlabGoal / slot, size_t{1}, kMostPerSlab);
    pools[size_log2] = new SlabPool<Stack>(kHeaderRoom + count * slot, static_cast<uint32_t>(count),
                                           "goroutine stacks");
  }
  InitGuards();
}

Stack* AllocateStack(StackCache* cache, uint8_t size_log2) {
  SlabPool<Stack>& pool = *pools[size_log2];
  Stack* stack =
      cache != nullptr && size_log2 == default_stack_log2 ? cache->Take(pool) : TakeUncached(pool);
  if (stack->bottom == nullptr) [[unlikely]]
    PrepareFirstUse(*stack, size_log2);
  stack->dirty = true;
  return stack;
}

void FreeStack(StackCache* cache, Stack* stack) {
  if (cache != nullptr && stack->size_log2 == default_stack_log2) {
    cache->Give(*pools[default_stack_log2], stack);
  } else {
    GiveUncached(*pools[stack->size_log2], stack);
  }
}

void FlushStackCache(StackCache& cache) { cache.Flush(*pools[default_stack_log2]); }

void TrimStacks() {
  const auto drop_pages = [](Stack& stack) {
    if (std::exchange(stack.dirty, false)) madvise(stack.bottom, stack.size(), MADV_DONTNEED);
  };
  for (int size_log2 = kMinLog2; size_log2 <= kMaxLog2; ++size_log2) {
    pools[size_log2]->Trim(drop_pages, [](Stack& stack) {
      if (stack.bottom != nullptr) stacks_in_use.fetch_sub(1, kRelaxed);
      ForgetGuard(stack);
    });
  }
}

}  // namespace goro::detail
