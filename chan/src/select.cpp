// The select that must lock all its channels: to see that none is ready, and then to wait on each.
#include <algorithm>
#include <functional>

#include "goro/detail/alarm.hpp"
#include "goro/detail/select_cases.hpp"
#include "goro/go.hpp"

namespace goro::detail {
namespace {

constexpr size_t kWideSelect = 12;

// Holds the locks of all the slots' channels: by bias if it can, or else in order of address.
class AllLocks {
 public:
  AllLocks(BiasOwner& self, std::span<const Slot> slots, std::span<ChanCore*> scratch)
      : self_(self) {
    self.Begin();
    const auto biased = [&self](const Slot& slot) {
      return slot.channel == nullptr || slot.channel->lock().BiasedTo(self);
    };
    if (std::ranges::all_of(slots, biased)) return;
    self.End();
    auto end = scratch.begin();
    for (const Slot& slot : slots) {
      if (slot.channel != nullptr) *end++ = slot.channel;
    }
    std::sort(scratch.begin(), end, std::less<>());
    plain_ = {scratch.begin(), std::unique(scratch.begin(), end)};
    for (ChanCore* channel : plain_) channel->lock().LockPlain(self);
  }
  AllLocks(const AllLocks&) = delete;
  AllLocks& operator=(const AllLocks&) = delete;

  ~AllLocks() {
    if (plain_.empty()) self_.End();
    for (ChanCore* channel : plain_) channel->lock().UnlockPlain();
  }

 private:
  BiasOwner& self_;
  std::span<ChanCore*> plain_;
};

// Keeps alive each channel on which a select waits more than once. The peer of the case that wins
// may drop the channel while the other cases are still in its queues. Destroy it outside the
// runtime.
class Repeats {
 public:
  Repeats() = default;
  Repeats(const Repeats&) = delete;
  Repeats& operator=(const Repeats&) = delete;
  ~Repeats() {
    for (; first_ != nullptr; first_ = first_->next_repeat) first_->channel->Release();
  }

  // With every channel locked, so that the select's earlier slots are the last in their queues.
  void Notice(Slot& slot) {
    const auto has_ours = [&slot](const WaitQueue<ChanWaiter>& queue) {
      return !queue.empty() && queue.back().selection == slot.selection;
    };
    if (!has_ours(slot.channel->senders()) && !has_ours(slot.channel->receivers())) return;
    slot.channel->Retain();
    slot.next_repeat = std::exchange(first_, &slot);
  }

 private:
  const Slot* first_ = nullptr;
};

struct Deadline : Alarm {
  Deadline(Thread& thread, Slot& timeout) : Alarm(thread, Ring), slot(timeout) {}

  static void Ring(Alarm& alarm, Thread& /*thread*/, TimePoint /*now*/, WakeList& woken) {
    Slot& slot = static_cast<Deadline&>(alarm).slot;
    if (slot.selection->Claim(slot)) woken.Add(slot.goroutine);
  }

  Slot& slot;
};

bool LooksReady(const Slot& slot) {
  if (slot.channel == nullptr) return slot.kind == CaseKind::kTimeout && slot.timeout.count() <= 0;
  return slot.kind == CaseKind::kRecv ? slot.channel->LooksReadable()
                                      : slot.channel->LooksWritable();
}

bool IsDurable(const Slot& slot) { return slot.channel == nullptr || slot.channel->bubbled(); }

WaitQueue<ChanWaiter>& QueueOf(const Slot& slot) {
  return slot.kind == CaseKind::kRecv ? slot.channel->receivers() : slot.channel->senders();
}

// With the slot's channel locked.
bool Complete(Slot& slot, Goroutine*& woken) {
  const Outcome outcome =
      slot.channel != nullptr ? slot.attempt(slot.owner, woken) : Outcome::kDone;
  slot.closed = outcome == Outcome::kClosed;
  return outcome != Outcome::kBlocked;
}

// With every channel locked. A slot that only looked ready loses its stale waiters by the attempt.
Slot* CompleteAnyReady(Thread& thread, std::span<Slot> slots, Goroutine*& woken) {
  while (true) {
    Slot* chosen = nullptr;
    uint32_t ready = 0;
    for (Slot& slot : slots) {
      if (LooksReady(slot) && thread.Random(++ready) == 0) chosen = &slot;
    }
    if (chosen == nullptr || Complete(*chosen, woken)) return chosen;
  }
}

// With every channel locked. Returns the shortest timeout, if any, chosen uniformly among equals.
Slot* Enqueue(Thread& thread, std::span<Slot> slots, Selection& selection, Repeats& repeats) {
  Slot* timeout = nullptr;
  uint32_t equals = 0;
  for (Slot& slot : slots) {
    slot.goroutine = thread.current;
    slot.selection = &selection;
    slot.closed = false;
    if (slot.channel != nullptr) {
      if (slot.kind == CaseKind::kRecv) {
        slot.channel->BeforeReceive();
      } else {
        slot.channel->AdmitSender();
        slot.channel->BeforeSend();
      }
      repeats.Notice(slot);
      QueueOf(slot).PushBack(slot);
    } else if (slot.kind == CaseKind::kTimeout) {
      if (timeout == nullptr || slot.timeout < timeout->timeout) {
        timeout = &slot;
        equals = 1;
      } else if (slot.timeout == timeout->timeout && thread.Random(++equals) == 0) {
        timeout = &slot;
      }
    }
  }
  return timeout;
}

void Dequeue(Thread& thread, std::span<Slot> slots, const Slot& winner) {
  for (Slot& slot : slots) {
    // The winner's channel may be gone already.
    if (slot.channel == nullptr || &slot == &winner) continue;
    const Guard guard(thread.bias, slot.channel->lock());
    QueueOf(slot).Remove(slot);
  }
}

Slot* FindDefault(std::span<Slot> slots) {
  const auto found = std::ranges::find(slots, CaseKind::kDefault, &Slot::kind);
  if (found == slots.end()) return nullptr;
  found->closed = false;
  for (const Slot& slot : slots) {
    if (slot.channel != nullptr && slot.channel->timed()) slot.channel->CatchUp();
  }
  return &*found;
}

}  // namespace

int SelectAmong(std::span<Slot> slots, std::span<ChanCore*> scratch) {
  Slot* fallback = FindDefault(slots);
  // Waiting costs something for every case, and ends as soon as one is ready. If the goroutines
  // that are runnable go first, they often make many ready, and the cost is not paid for each.
  if (fallback == nullptr && slots.size() >= kWideSelect && OthersRunnable()) {
    Gosched();
    if (const int position = ProbeSlots(slots); position >= 0) return position;
  }
  Repeats repeats;
  Entry entry;
  Selection selection;
  Slot* chosen = nullptr;
  Slot* timeout = nullptr;
  Goroutine* woken = nullptr;
  {
    const AllLocks locks(entry.thread().bias, slots, scratch);
    chosen = CompleteAnyReady(entry.thread(), slots, woken);
    if (chosen == nullptr && fallback != nullptr) {
      chosen = fallback;
      for (const Slot& slot : slots) {
        if (slot.channel == nullptr) continue;
        slot.kind == CaseKind::kRecv ? slot.channel->MarkQuiet() : slot.channel->MarkJammed();
      }
    } else if (chosen == nullptr) {
      PrepareToPark(entry.thread(), WaitReason::kSelect);
      if (entry.thread().bubble != nullptr && std::ranges::all_of(slots, IsDurable)) [[unlikely]]
        MarkDurable(entry.thread());
      timeout = Enqueue(entry.thread(), slots, selection, repeats);
    }
  }
  if (chosen != nullptr) {
    if (woken != nullptr) Wake(entry.thread(), woken);
    return static_cast<int>(chosen - slots.data());
  }
  if (timeout == nullptr) {
    entry.Park();
  } else {
    Deadline deadline(entry.thread(), *timeout);
    deadline.SetAndExpectPark(entry.thread(), Duration(timeout->timeout).After(deadline.Now()));
    entry.Park();
    deadline.Cancel(entry.thread());
  }
  chosen = static_cast<Slot*>(selection.winner());
  Dequeue(entry.thread(), slots, *chosen);
  return static_cast<int>(chosen - slots.data());
}

// The first ready slot in a random sequence is a uniform choice among the ready ones, and takes few
// tries when many are.
int ProbeSlots(std::span<Slot> slots) {
  const Entry entry;
  Thread& thread = entry.thread();
  for (size_t tries = 0; tries < slots.size(); ++tries) {
    const uint32_t position = thread.Random(static_cast<uint32_t>(slots.size()));
    Slot& slot = slots[position];
    if (!LooksReady(slot)) continue;
    Goroutine* woken = nullptr;
    std::optional<Guard> guard;
    if (slot.channel != nullptr) guard.emplace(thread.bias, slot.channel->lock());
    if (!Complete(slot, woken)) continue;
    guard.reset();
    if (woken != nullptr) Wake(thread, woken);
    return static_cast<int>(position);
  }
  return -1;
}

}  // namespace goro::detail
