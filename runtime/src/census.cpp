#include "goro/detail/census.hpp"

#include "processor.hpp"

namespace goro::detail {
namespace {

uint64_t AllTurns() {
  uint64_t turns = 0;
  for (const Processor* processor : AllProcessors()) turns += processor->turns.load(kAcquire);
  return turns;
}

int64_t CountOnce(const Goroutine* self) {
  int64_t count = 0;
  goroutine_pool.ForEach([&](const Goroutine& goroutine) {
    if (&goroutine != self && goroutine.wait_reason.load(kAcquire) == WaitReason::kRunnable)
      ++count;
  });
  return count;
}

}  // namespace

// One pass can miss a goroutine that wakes an earlier one and then parks; but that takes a turn.
int64_t CountOthersRunnable() {
  const Goroutine* self = Entry().thread().current;
  while (true) {
    const uint64_t turns = AllTurns();
    const int64_t first = CountOnce(self);
    if (first != 0) return first;
    const int64_t second = CountOnce(self);
    if (second != 0) return second;
    if (AllTurns() == turns) break;
  }
  const Entry entry;
  race::Acquire(&goroutine_pool);  // Pairs with PrepareToPark.
  return 0;
}

}  // namespace goro::detail
