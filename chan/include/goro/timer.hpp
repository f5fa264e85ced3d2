// Timers and tickers, with the semantics of Go 1.23.
//
// Timer and Ticker are handles, and nil by default. One runs on while its C() is held, and frees
// itself once nobody can receive from it. After Stop or Reset returns, no value from before is
// received.
#pragma once

#include <concepts>
#include <cstddef>
#include <source_location>
#include <type_traits>
#include <utility>

#include "goro/chan.hpp"
#include "goro/detail/alarm.hpp"
#include "goro/time.hpp"

namespace goro {
namespace detail {

class TimerControl {
 public:
  virtual ChanCore* channel() { return nullptr; }
  virtual bool Stop() = 0;
  virtual bool Reset(Duration duration) = 0;

 protected:
  ~TimerControl() = default;
};

// While it is pending it owns a count of itself, which passes to the goroutine that it starts.
class FunctionTimer : public RefCounted, public TimerControl, private OwnedAlarm {
 public:
  bool Stop() final;
  bool Reset(Duration duration) final;

 protected:
  explicit FunctionTimer(std::source_location where);

 private:
  static void Ring(Alarm& alarm, Thread& thread, TimePoint now, WakeList& woken);
  void Drop() final { Release(); }
  virtual void Call() = 0;

  std::source_location where_;
};

class TimerHandle {
 public:
  // Where the time is sent when it fires. Nil for the Timer of AfterFunc.
  [[nodiscard]] RecvChan<TimePoint> C() const;

  explicit operator bool() const { return control_ != nullptr; }
  friend bool operator==(const TimerHandle&, const TimerHandle&) = default;

  template <class H>
  friend H AbslHashValue(H state, const TimerHandle& handle) {
    return H::combine(std::move(state), handle.control_);
  }

  struct Hash {
    size_t operator()(const TimerHandle& handle) const {
      return std::hash<const void*>()(handle.control_);
    }
  };

 protected:
  TimerHandle() = default;
  template <std::derived_from<TimerControl> Owned>
  explicit TimerHandle(Owned* owned) : owner_(owned), control_(owned) {}

  // Throws Panic with `message` if this is nil.
  TimerControl& Control(const char* message) const {
    if (control_ == nullptr) ThrowPanic(message);
    return *control_;
  }

 private:
  Ref<RefCounted> owner_;
  TimerControl* control_ = nullptr;
};

}  // namespace detail

class Timer : public detail::TimerHandle {
 public:
  Timer() = default;

  // Sends the time on C() once `duration` has passed.
  explicit Timer(detail::Duration duration);
  explicit Timer(detail::FunctionTimer* owned) : TimerHandle(owned) {}

  // Both return true until the value has been received, or the function has been started, or the
  // timer has been stopped. Both throw Panic on a nil Timer.
  bool Stop() const { return Control("time: Stop called on uninitialized Timer").Stop(); }
  bool Reset(detail::Duration duration) const {
    return Control("time: Reset called on uninitialized Timer").Reset(duration);
  }
};

class Ticker : public detail::TimerHandle {
 public:
  Ticker() = default;

  // Sends the time on C() every `period`. Ticks that a slow receiver misses are dropped. Throws
  // Panic unless `period` is positive.
  explicit Ticker(detail::Duration period);

  // Ends the ticks. It does not close C().
  void Stop() const;

  // The next tick comes after `period`, which must be positive.
  void Reset(detail::Duration period) const;
};

// A channel on which the time is sent once `duration` has passed.
[[nodiscard]] RecvChan<TimePoint> After(detail::Duration duration);

// Runs `f` as a goroutine once `duration` has passed, even if the Timer is dropped. After Reset it
// runs again, perhaps while the last run is still going.
template <class F>
  requires std::invocable<std::decay_t<F>&> && std::constructible_from<std::decay_t<F>, F>
Timer AfterFunc(detail::Duration duration, F&& f,
                std::source_location where = std::source_location::current()) {
  class Bound final : public detail::FunctionTimer {
   public:
    Bound(F&& given, std::source_location at) : FunctionTimer(at), f_(std::forward<F>(given)) {}

   private:
    void Call() override { (void)f_(); }

    std::decay_t<F> f_;
  };
  const Timer timer(new Bound(std::forward<F>(f), where));
  timer.Reset(duration);
  return timer;
}

}  // namespace goro

template <>
struct std::hash<goro::Timer> : goro::detail::TimerHandle::Hash {};
template <>
struct std::hash<goro::Ticker> : goro::detail::TimerHandle::Hash {};
