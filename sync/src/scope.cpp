// Joining, ending and freeing scopes.
#include "scope.hpp"

#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace goro::detail {
namespace {

// A parent is sharded after this many crossings, so one that is merely long-lived stays small.
constexpr int kCrossingsToShard = 32;
constexpr int kMaxShards = 64;

}  // namespace

class Scope::Shards {
 public:
  struct alignas(128) Entry {
    explicit Entry(Scope& parent) : brood(parent, lock) {}
    BiasedLock lock;
    Brood brood;
  };

  explicit Shards(Scope& parent) {
    static const int kCount = std::clamp(get_nprocs_conf(), 1, kMaxShards);
    for (int i = 0; i < kCount; ++i) entries.push_back(std::make_unique<Entry>(parent));
  }

  // Any brood would be right. This one is seldom in use elsewhere.
  [[nodiscard]] Brood& Nearest() const {
    return entries[static_cast<unsigned>(sched_getcpu()) % entries.size()]->brood;
  }

  std::vector<std::unique_ptr<Entry>> entries;
  // Those before it are empty for good. Release and acquire pass on the ends that emptied them.
  std::atomic<size_t> first_unswept{0};
};

Scope::~Scope() { delete shards_.load(std::memory_order_acquire); }

void Scope::Attach(Scope* parent) {
  if (parent == nullptr) return;
  if (!deadline_) deadline_ = parent->deadline_;
  ++triggers_;
  if (!parent->Adopt(*this)) End(*parent->verdict());
}

bool Scope::Adopt(Scope& child) {
  if (const Shards* shards = shards_.load(std::memory_order_acquire)) {
    Brood& brood = shards->Nearest();
    const Section section(brood.lock_);
    return AdoptLocked(brood, child);
  }
  bool crowded = false;
  bool listed = false;
  {
    const Section section(lock());
    // Under synctest nothing may depend on the thread.
    const Thread* joiner = section.thread().bubble == nullptr ? &section.thread() : nullptr;
    crowded = brood_.members_ != 0 && joiner != last_joiner_ && ++crossings_ == kCrossingsToShard;
    last_joiner_ = joiner;
    listed = AdoptLocked(brood_, child);
  }
  if (crowded) Shard();
  return listed;
}

// Whoever closes the channel takes every brood's lock afterwards. So either it finds the child, or
// the child finds the channel closed.
bool Scope::AdoptLocked(Brood& brood, Scope& child) {
  child.home_ = &brood;
  ++brood.members_;
  if (closed()) return false;
  brood.listed_.PushBack(child.link_);
  return true;
}

void Scope::Shard() {
  std::unique_ptr<Shards> shards;
  try {
    shards = std::make_unique<Shards>(*this);
  } catch (const std::bad_alloc&) {
    return;  // The one brood is slower, and as right.
  }
  const Section section(lock());
  if (!closed() && shards_.load(std::memory_order_relaxed) == nullptr) {
    race::Release(&shards_);
    shards_.store(shards.release(), std::memory_order_release);
  }
}

void Scope::Cancel(const absl::Status& cause) { End({absl::StatusCode::kCancelled, cause}); }

// A child stays listed until all below it have ended. So walks that meet help each other, and none
// returns early.
void Scope::End(const Verdict& verdict) {
  Close(verdict);
  for (Scope* scope = this;;) {
    if (Scope* child = scope->HoldChild()) {
      child->Close(scope->verdict_);
      scope = child;
      continue;
    }
    scope->Unlist();
    if (scope == this) return;
    std::exchange(scope, scope->parent())->DropHold();
  }
}

void Scope::Close(const Verdict& verdict) {
  {
    Section section(lock());
    if (closed()) return;
    verdict_ = verdict;  // This only counts a reference: there is no old cause to free.
    WakeList woken;
    CloseLocked(woken);
    section.UnlockAndWake(woken);
  }
  OnSettled(/*ended=*/true);
}

Scope* Scope::HoldChild() {
  if (Scope* child = HoldChildOf(brood_)) return child;
  Shards* shards = shards_.load(std::memory_order_acquire);
  if (shards == nullptr) return nullptr;
  for (size_t i = shards->first_unswept.load(std::memory_order_acquire); i < shards->entries.size();
       ++i) {
    if (Scope* child = HoldChildOf(shards->entries[i]->brood)) return child;
    shards->first_unswept.store(i + 1, std::memory_order_release);
  }
  return nullptr;
}

Scope* Scope::HoldChildOf(Brood& brood) {
  const Section section(brood.lock_);
  while (const Brood::Link* link = brood.listed_.front()) {
    if (link->child->TryHold()) return link->child;
    brood.listed_.PopFront();
  }
  return nullptr;
}

void Scope::Unlist() {
  if (home_ == nullptr) return;
  const Section section(home_->lock_);
  home_->listed_.Remove(link_);
}

void Scope::Destroy() noexcept {
  bool hopeless = false;
  {
    const Section section(lock());
    KeepForMembersLocked(brood_);
    hopeless = --triggers_ == 0 && !closed();
  }
  if (const Shards* shards = shards_.load(std::memory_order_acquire)) {
    for (const auto& entry : shards->entries) {
      const Section section(entry->lock);
      KeepForMembersLocked(entry->brood);
    }
  }
  if (hopeless) Abandon();
  DropHold();
}

void Scope::KeepForMembersLocked(Brood& brood) {
  if (brood.members_ == 0) return;
  brood.holds_parent_ = true;
  holds_.fetch_add(1, std::memory_order_relaxed);
}

// Nothing can end this scope. Tell the children, or a function that waits for its end would leak.
void Scope::Abandon() {
  OnSettled(/*ended=*/false);
  for (Scope* scope = this;;) {
    if (Scope* child = scope->HoldChild()) {
      child->Unlist();
      if (child->LoseTrigger()) {
        child->OnSettled(/*ended=*/false);
        scope = child;
      } else {
        child->DropHold();
      }
    } else if (scope == this) {
      return;
    } else {
      std::exchange(scope, scope->parent())->DropHold();
    }
  }
}

bool Scope::LoseTrigger() {
  const Section section(lock());
  return --triggers_ == 0 && !closed();
}

bool Scope::TryHold() {
  uint32_t holds = holds_.load(std::memory_order_relaxed);
  while (holds != 0) {
    if (holds_.compare_exchange_weak(holds, holds + 1, std::memory_order_relaxed)) return true;
  }
  return false;
}

void Scope::DropHold() noexcept {
  Scope* scope = this;
  while (scope != nullptr && scope->holds_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    Scope* const parent = scope->LeaveBrood();
    delete scope;
    scope = parent;
  }
}

Scope* Scope::LeaveBrood() {
  if (home_ == nullptr) return nullptr;
  const Section section(home_->lock_);
  home_->listed_.Remove(link_);
  return --home_->members_ == 0 && home_->holds_parent_ ? parent() : nullptr;
}

}  // namespace goro::detail
