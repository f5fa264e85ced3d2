// One P's runnable goroutines.
//
// They run in slices. A slice begins with the goroutine at the head of `waiting_`, and takes in
// what that goroutine causes: the one that it woke last (runnext), then the ones that it started,
// depth first and in order. So talkers stay in cache, and a tree of spawns keeps few stacks alive.
// Housekeeping ends a slice that has lasted, which sends all of it to the back.
//
// Rejected: Go's lock-free ring. Its owner pays a locked instruction for each pop, where a biased
// lock costs none; and a ring that fills needs a global queue, which every spawning P then shares.
//
// Model: RunQueueModel.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "goro/detail/biased_lock.hpp"
#include "intrusive_list.hpp"

namespace goro::detail {

// Only the P's thread pushes and pops; any thread may steal. `self` is the calling thread.
template <class Item>
class RunQueue {
 public:
  // A hint for other threads. For the owner, an upper bound.
  [[nodiscard]] int64_t size() const { return size_.load(kRelaxed); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  // How many slices have begun. Only for the owner.
  [[nodiscard]] uint32_t slices() const { return slices_; }

  [[gnu::always_inline]] void PushNext(BiasOwner& self, Item* item) {
    const Guard guard(self, lock_);
    PushNextLocked(item);
  }

  // As PushNext and Pop, but they do nothing unless the lock is biased, and so call nothing.
  [[gnu::always_inline]] bool TryPushNext(BiasOwner& self, Item* item) {
    if (!lock_.TryLockBiased(self)) return false;
    PushNextLocked(item);
    self.End();
    return true;
  }
  [[gnu::always_inline]] Item* TryPop(BiasOwner& self) {
    if (!lock_.TryLockBiased(self)) return nullptr;
    Item* item = PopLocked();
    if (item != nullptr) Count(-1);
    self.End();
    return item;
  }

  [[gnu::always_inline]] void PushNew(BiasOwner& self, Item* item) {
    const Guard guard(self, lock_);
    new_.InsertAfter(std::exchange(last_new_, item), item);
    Count(1);
  }

  void PushBack(BiasOwner& self, IntrusiveList<Item>& items, int64_t count) {
    const Guard guard(self, lock_);
    waiting_.Splice(items);
    Count(count);
  }

  // Null when empty.
  [[gnu::always_inline]] Item* Pop(BiasOwner& self) {
    const Guard guard(self, lock_);
    Item* item = PopLocked();
    if (item != nullptr) Count(-1);
    return item;
  }

  // Puts `item` at the back and takes the first, which may be `item`.
  [[gnu::always_inline]] Item* Rotate(BiasOwner& self, Item* item) {
    const Guard guard(self, lock_);
    waiting_.PushBack(item);
    return PopLocked();
  }

  void EndSlice(BiasOwner& self) {
    const Guard guard(self, lock_);
    EndSliceLocked();
  }

  // Moves the older half, rounded up and at most `limit`, to `loot`. Returns how many.
  int64_t StealHalf(BiasOwner& self, int64_t limit, IntrusiveList<Item>& loot) {
    const Guard guard(self, lock_);
    const int64_t count = std::min(limit, (size() + 1) / 2);
    for (int64_t i = 0; i < count; ++i) {
      if (waiting_.empty()) EndSliceLocked();
      loot.PushBack(waiting_.PopFront());
    }
    Count(-count);
    return count;
  }

  IntrusiveList<Item> TakeAll(BiasOwner& self) {
    const Guard guard(self, lock_);
    EndSliceLocked();
    size_.store(0, kRelaxed);
    return std::exchange(waiting_, {});
  }

 private:
  [[gnu::always_inline]] void PushNextLocked(Item* item) {
    if (next_ != nullptr) [[unlikely]]
      waiting_.PushBack(next_);
    next_ = item;
    Count(1);
  }

  [[gnu::always_inline]] Item* PopLocked() {
    last_new_ = nullptr;
    if (next_ != nullptr) return std::exchange(next_, nullptr);
    if (!new_.empty()) return new_.PopFront();
    ++slices_;
    Item* item = waiting_.PopFront();
    if (const Item* following = waiting_.front()) following->Prefetch();
    return item;
  }

  void EndSliceLocked() {
    waiting_.Splice(new_);
    last_new_ = nullptr;
    if (next_ != nullptr) waiting_.PushBack(std::exchange(next_, nullptr));
  }

  void Count(int64_t change) { size_.store(size() + change, kRelaxed); }

  BiasedLock lock_;  // Guards all that follows.
  Item* next_ = nullptr;
  Atomic<int64_t> size_{0};
  IntrusiveList<Item> new_;
  Item* last_new_ = nullptr;  // The last that the running goroutine put in new_.
  IntrusiveList<Item> waiting_;
  uint32_t slices_ = 0;
};

}  // namespace goro::detail
