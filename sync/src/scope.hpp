// The tree of cancellation under every Context.
//
// A Scope is its own Done channel, so a Context, a CancelFunc and a RecvChan all count as handles.
// A parent lists its children without owning them, and a child keeps its parent's memory. Neither
// touches a count that siblings share: a child joins a Brood, under that brood's lock, and a parent
// that several threads use gets a brood for each CPU.
//
// When the last handle goes, nobody can join any more, and the scope lives on by `holds_`: one for
// each brood that still has members, and one for each walk or alarm that is at work on it.
//
// No lock is held while another is taken, and nothing recurses: walks climb back by parent
// pointers.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "goro/detail/chan_core.hpp"
#include "goro/detail/wait_queue.hpp"
#include "goro/time.hpp"

namespace goro::detail {

class Scope;

// Why a scope ended.
struct Verdict {
  absl::StatusCode code = absl::StatusCode::kOk;
  absl::Status cause;  // OK if none was given.
};

// Some of one scope's children.
class Brood {
 public:
  Brood(Scope& parent, BiasedLock& lock) : parent_(parent), lock_(lock) {}

 private:
  friend class Scope;

  struct Link : Waiter {
    Scope* child;
  };

  Scope& parent_;
  BiasedLock& lock_;
  // The rest is under lock_.
  WaitQueue<Link> listed_;  // The members that have yet to hear of the parent's end.
  int64_t members_ = 0;     // Children that have not been freed.
  bool holds_parent_ = false;
};

class Scope : public TypedChan<Unit> {
 public:
  // It starts with one handle, which is the caller's. Call Attach next.
  Scope() = default;
  ~Scope() override;

  // Becomes a child of `parent`, which may be null. Ends now if that has ended.
  void Attach(Scope* parent);

  // What a CancelFunc does.
  virtual void Cancel(const absl::Status& cause);

  // Ends this scope, unless it has ended, and returns once all below it have too. The caller has a
  // handle or a hold.
  void End(const Verdict& verdict);

  // Null until the channel is closed. It never changes afterwards.
  [[nodiscard]] const Verdict* verdict() {
    if (!Ended()) return nullptr;
    const Section section(lock());  // Orders the caller after whoever closed it.
    return &verdict_;
  }

  [[nodiscard]] const std::optional<TimePoint>& deadline() const { return deadline_; }

 protected:
  // For a scope that ends by itself at `deadline`. Call it before Attach.
  void set_own_deadline(TimePoint deadline) {
    deadline_ = deadline;
    ++triggers_;
  }

  // Runs once, outside the runtime, when the scope has ended, or else when nothing can end it.
  virtual void OnSettled(bool /*ended*/) noexcept {}

  // Fails if the scope is about to be freed.
  [[nodiscard]] bool TryHold();
  // Frees the scope if that was the last hold, and then each ancestor that only it was keeping.
  void DropHold() noexcept;

 private:
  class Shards;

  void Destroy() noexcept override;

  void Close(const Verdict& verdict);
  bool LoseTrigger();
  void Abandon();

  // Returns false if this scope has ended, in which case `child` is a member but is not listed.
  bool Adopt(Scope& child);
  bool AdoptLocked(Brood& brood, Scope& child);
  void Shard();
  // A listed child, with a hold on it, or null.
  Scope* HoldChild();
  static Scope* HoldChildOf(Brood& brood);
  void KeepForMembersLocked(Brood& brood);
  void Unlist();
  // Returns the parent if the caller now has to drop a hold on it.
  Scope* LeaveBrood();
  [[nodiscard]] Scope* parent() const { return &home_->parent_; }

  // Written before anybody else can see the scope.
  Brood* home_ = nullptr;
  std::optional<TimePoint> deadline_;

  Brood::Link link_{{}, this};  // Under home_'s lock.
  // Acquire and release order every use of the scope before its deletion.
  std::atomic<uint32_t> holds_{1};
  // Set once under lock(). The release store pairs with the acquire loads that follow it.
  std::atomic<Shards*> shards_{nullptr};

  // The rest is under lock().
  Verdict verdict_;
  Brood brood_{*this, lock()};
  uint8_t triggers_ = 1;   // What could still end it: its handles, its parent, its own deadline.
  uint8_t crossings_ = 0;  // How often a child joined beside one from another thread.
  const Thread* last_joiner_ = nullptr;
};

}  // namespace goro::detail
