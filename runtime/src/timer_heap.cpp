#include "timer_heap.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "fiber.hpp"

namespace goro::detail {
namespace {

constexpr uint32_t kArity = 4;
constexpr uint32_t kFirstCapacity = 4096;
constexpr int kStepsPerHold = 64;

}  // namespace

bool TimerHeap::Set(Alarm& alarm, TimePoint when) {
  const Nanos key = ToNanos(when);
  const TimePoint old = std::exchange(alarm.when_, when);
  if (alarm.pending()) {
    if (when >= old || key >= slots_[alarm.index_].key) return false;
  } else {
    if (size() == capacity_) [[unlikely]]
      Grow();
    alarm.index_ = size();
    size_.store(size() + 1, kRelaxed);
  }
  Sift(alarm.index_, {key, &alarm});
  return alarm.index_ == 0;
}

void TimerHeap::Remove(Alarm& alarm) {
  const uint32_t index = std::exchange(alarm.index_, Alarm::kNotPending);
  const uint32_t last = size() - 1;
  size_.store(last, kRelaxed);
  if (index != last) {
    Sift(index, slots_[last]);
  } else if (last == 0) {
    earliest_.store(kNever, kRelaxed);
  }
}

Alarm* TimerHeap::PopEarliest() {
  Alarm& alarm = *slots_[0].alarm;
  if (const Nanos when = ToNanos(alarm.when_); when != slots_[0].key) {
    Sift(0, {when, &alarm});
    return nullptr;
  }
  Remove(alarm);
  return &alarm;
}

// A key that falls moves only past slots that have been seen.
void TimerHeap::UnmuteAll() {
  for (uint32_t index = 0; index < size(); ++index) {
    const Slot slot = slots_[index];
    if (slot.key == kNever) Sift(index, {ToNanos(slot.alarm->when_), slot.alarm});
  }
}

void TimerHeap::Fire(Thread& thread, Nanos now) {
  const race::Hidden hidden;  // Whoever happens to fire an alarm is no party to it.
  WakeList woken;
  while (earliest() <= now) {
    const Guard guard(thread.bias, lock_, Guard::Outer{});
    for (int step = 0; step < kStepsPerHold && earliest() <= now; ++step) {
      if (Alarm* alarm = PopEarliest()) Ring(*alarm, thread, now, woken);
    }
  }
  woken.WakeAll(thread);
}

void TimerHeap::Grow() {
  const uint32_t capacity = std::max(kFirstCapacity, 2 * capacity_);
  void* memory = slots_ == nullptr ? MapMemory(capacity * sizeof(Slot), "timers")
                                   : mremap(slots_, capacity_ * sizeof(Slot),
                                            capacity * sizeof(Slot), MREMAP_MAYMOVE);
  if (memory == MAP_FAILED) FatalSystemError("out of memory: cannot grow a timer heap");
  if constexpr (kAddressSanitizer) {  // Only the heap may point to a pending AfterFunc.
    if (slots_ != nullptr) RemoveLeakRoot(slots_, capacity_ * sizeof(Slot));
    AddLeakRoot(memory, capacity * sizeof(Slot));
  }
  slots_ = static_cast<Slot*>(memory);
  capacity_ = capacity;
}

void TimerHeap::Place(uint32_t index, Slot slot) {
  slots_[index] = slot;
  slot.alarm->index_ = index;
  if (index == 0) earliest_.store(slot.key, kRelaxed);
}

// Puts `slot` in the hole at `index`, or above or below it.
void TimerHeap::Sift(uint32_t index, Slot slot) {
  while (index > 0 && slot.key < slots_[(index - 1) / kArity].key) {
    const uint32_t parent = (index - 1) / kArity;
    Place(std::exchange(index, parent), slots_[parent]);
  }
  for (uint32_t first = index * kArity + 1; first < size(); first = index * kArity + 1) {
    const Slot* least = std::ranges::min_element(
        slots_ + first, slots_ + std::min(first + kArity, size()), {}, &Slot::key);
    if (least->key >= slot.key) break;
    Place(std::exchange(index, static_cast<uint32_t>(least - slots_)), *least);
  }
  Place(index, slot);
}

}  // namespace goro::detail
