#include "goro/timer.hpp"

#include "goro/detail/spawn.hpp"

namespace goro {
namespace detail {
namespace {

// A timer that is its own channel. Its heap owns no count of it, so it ends with its last handle.
class TimerChan final : public TypedChan<TimePoint>, public TimerControl, private Alarm {
 public:
  TimerChan(Duration duration, bool periodic)
      : TypedChan(&slot_, 1, true), Alarm(Entry().thread(), Ring), periodic_(periodic) {
    Reset(duration);
  }

  ChanCore* channel() override { return this; }

  bool Stop() override {
    return Change([this] { return CancelLocked(); });
  }

  bool Reset(Duration duration) override {
    const TimePoint when = duration.After(Alarm::Now());
    const bool active = Change([&] {
      BeforeSend();
      period_ = duration.value();
      return SetLocked(when);
    });
    if (!duration.positive()) CatchUp();
    return active;
  }

  void CatchUp() override { FireIfDue(Entry().thread()); }

 private:
  static void Ring(Alarm& alarm, Thread& thread, TimePoint now, WakeList& woken) {
    auto& self = static_cast<TimerChan&>(alarm);
    TimePoint due = self.when();
    if (self.periodic_) {
      self.SetLocked(Duration(self.period_ - (now - due) % self.period_).After(now));
    }
    self.fired_ = true;
    Goroutine* receiver = nullptr;
    const Guard guard(thread.bias, self.TypedChan::lock());
    self.Offer(due, receiver);
    if (receiver == nullptr) return;
    race::AcquireOnResume(*receiver, &self.senders());
    woken.Add(receiver);
  }

  // Takes back a value that was not received and calls `change`, in one step. Returns whether
  // either found the timer active.
  template <class Function>
  bool Change(Function change) {
    const Entry entry;
    BiasOwner& self = entry.thread().bias;
    if (const Guard guard(self, Alarm::lock()); !fired_) return change();
    const Guard outer(self, Alarm::lock(), Guard::Outer{});
    fired_ = false;
    std::optional<TimePoint> stale;
    {
      const Guard inner(self, TypedChan::lock());
      Goroutine* no_sender = nullptr;
      Take(stale, no_sender);
    }
    return change() || stale.has_value();
  }

  void Destroy() noexcept override {
    Cancel(Entry().thread());
    delete this;
  }

  TimePoint slot_;
  const bool periodic_;
  // Under the alarm's lock.
  bool fired_ = false;  // The buffer may hold a value.
  std::chrono::nanoseconds period_{};
};

TimerChan* NewTicker(Duration period) {
  if (!period.positive()) ThrowPanic("non-positive interval for NewTicker");
  return new TimerChan(period, true);
}

}  // namespace

FunctionTimer::FunctionTimer(std::source_location where)
    : OwnedAlarm(Entry().thread(), Ring), where_(where) {}

bool FunctionTimer::Stop() {
  const bool was_pending = Cancel(Entry().thread());
  if (was_pending) Release();
  return was_pending;
}

bool FunctionTimer::Reset(Duration duration) {
  const TimePoint when = duration.After(Now());
  const Section section(lock(), Section::Unordered{});
  race::Release(this);
  if (!pending()) Retain();
  return SetLocked(when);
}

void FunctionTimer::Ring(Alarm& alarm, Thread& thread, TimePoint /*now*/, WakeList& woken) {
  auto& self = static_cast<FunctionTimer&>(alarm);
  const auto run = [](void* address) {
    const Ref<FunctionTimer> timer(static_cast<FunctionTimer*>(address));
    timer->Call();
  };
  Spawn(thread, run, &self, self.where_, false, woken);
}

RecvChan<TimePoint> TimerHandle::C() const {
  ChanCore* core = control_ != nullptr ? control_->channel() : nullptr;
  if (core != nullptr) core->Retain();
  return {std::in_place, core};
}

}  // namespace detail

Timer::Timer(detail::Duration duration) : TimerHandle(new detail::TimerChan(duration, false)) {}

Ticker::Ticker(detail::Duration period) : TimerHandle(detail::NewTicker(period)) {}

void Ticker::Stop() const {
  if (*this) Control("").Stop();
}

void Ticker::Reset(detail::Duration period) const {
  if (!period.positive()) detail::ThrowPanic("non-positive interval for Ticker.Reset");
  Control("time: Reset called on uninitialized Ticker").Reset(period);
}

RecvChan<TimePoint> After(detail::Duration duration) {
  return {std::in_place, new detail::TimerChan(duration, false)};
}

}  // namespace goro
