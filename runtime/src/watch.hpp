// The protocol by which no work is left waiting while a P idles.
//
// While any P is idle, one thread is the watcher. It holds no P; it looks at the others' queues,
// the timers and the sockets, and takes an idle P when it finds work. While it is awake, those who
// make work need do nothing. Before it sleeps it publishes that it wants calling, issues a heavy
// fence, and looks once more; those who make work issue a light fence and read that. So either it
// sees the work, or they see that it must be called.
//
// Model: WatchModel.
#pragma once

#include <cstdint>

#include "goro/detail/atomic.hpp"

namespace goro::detail {

class Watch {
 public:
  enum class State : uint8_t {
    kVacant,
    kAwake,    // Or called, and on its way.
    kNapping,  // It will look again by itself, shortly.
    kAsleep,   // In the poller.
  };

  // For one who has just queued a goroutine on its own P: whether to call a watcher.
  [[nodiscard]] bool WantsCall() const {
    LightFence();  // Pairs with the fence in ConfirmSleep.
    return wants_call_.load(kRelaxed);
  }

  // For one who has just set an alarm: whether to tell the watcher. A thread that holds no P
  // issues a full fence first, as ConfirmSleep does not count on it.
  [[nodiscard]] bool WouldMiss(int64_t deadline) const {
    LightFence();  // Pairs with the fence in ConfirmSleep.
    return deadline < blind_until_.load(kRelaxed);
  }

  // After Set(kAsleep), outside the lock. `others_running`, read under the lock, says whether any
  // thread held a P. Returns true if `any_work` then found none.
  template <class Predicate>
  [[nodiscard]] static bool ConfirmSleep(bool others_running, Predicate any_work) {
    others_running ? HeavyFence() : FullFence();
    return !any_work();
  }

  // The rest is called under the scheduler's lock; state() is a hint without it.
  [[nodiscard]] State state() const { return state_.load(kRelaxed); }

  // Also call it, with the same state, when the first P becomes idle or the last stops being so.
  void Set(State state, bool any_idle) {
    const bool blind = state == State::kAsleep || (state == State::kVacant && any_idle);
    if (state != State::kAsleep || this->state() != State::kAsleep) {
      blind_until_.store(blind ? INT64_MAX : INT64_MIN, kRelaxed);
    }
    state_.store(state, kRelaxed);
    wants_call_.store(blind && any_idle, kRelaxed);
  }

  // Notes that the sleeping watcher must wake by `deadline`. Returns whether that is news.
  [[nodiscard]] bool WakeBy(int64_t deadline) {
    if (state() != State::kAsleep || deadline >= blind_until_.load(kRelaxed)) return false;
    blind_until_.store(deadline, kRelaxed);
    return true;
  }

 private:
  Atomic<State> state_{State::kVacant};
  Atomic<bool> wants_call_{false};
  Atomic<int64_t> blind_until_{INT64_MIN};
};

}  // namespace goro::detail
