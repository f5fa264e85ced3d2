// The kinds of context, on top of Scope.
#include "goro/context.hpp"

#include <atomic>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "goro/detail/alarm.hpp"
#include "goro/detail/spawn.hpp"
#include "goro/panic.hpp"
#include "goro/select.hpp"
#include "goro/signal.hpp"
#include "scope.hpp"

namespace goro {
namespace detail {

struct ContextAccess {
  static Scope* ScopeOf(const Context& ctx) { return static_cast<Scope*>(ctx.scope()); }

  // The values of `parent`, and `scope`, of which it takes over a count.
  static Context Derive(const Context& parent, Scope* scope) {
    if (parent.values_) parent.values_->Retain();
    return {scope, parent.values_.get()};
  }

  // Takes over a count of `scope`, which is attached.
  static CancelContext Wrap(const Context& parent, Scope* scope) {
    scope->Retain();
    return {Derive(parent, scope), CancelFunc(scope)};
  }

  static StopFunc Stopper(Scope* scope) { return StopFunc(scope); }
};

namespace {

CancelContext MakeChild(const Context& parent, Scope* scope) {
  scope->Attach(ContextAccess::ScopeOf(parent));
  return ContextAccess::Wrap(parent, scope);
}

template <class Kind = Scope>
Kind& Require(ChanCore* scope, const char* message) {
  if (scope == nullptr) ThrowPanic(message);
  return *static_cast<Kind*>(scope);
}

// A scope with a deadline that is earlier than its parent's.
class DeadlineScope final : public Scope, private Alarm {
 public:
  DeadlineScope(TimePoint deadline, absl::Status cause)
      : Alarm(Entry().thread(), &Ring), cause_(std::move(cause)) {
    set_own_deadline(deadline);
  }
  ~DeadlineScope() override { Silence(); }

  // Call it after Attach.
  void Start(TimePoint deadline, TimePoint now) {
    if (deadline <= now) return Expire();
    {
      const Entry entry;
      race::Release(this);
      Set(entry.thread(), deadline);
    }
    // If the parent ended it just now, the alarm rings for nothing, or the destructor stops it.
  }

 private:
  // Ending may free things and start users' functions, so it takes a goroutine.
  static void Ring(Alarm& alarm, Thread& thread, TimePoint /*now*/, WakeList& woken) {
    auto& self = static_cast<DeadlineScope&>(alarm);
    if (!self.TryHold()) return;
    const auto expire = [](void* address) {
      auto* scope = static_cast<DeadlineScope*>(address);
      scope->Expire();
      scope->DropHold();
    };
    Spawn(thread, expire, &self, std::source_location::current(), /*internal=*/true, woken);
  }

  void Expire() { End({absl::StatusCode::kDeadlineExceeded, cause_}); }

  void OnSettled(bool /*ended*/) noexcept override { Silence(); }

  void Silence() {
    const Entry entry;
    Alarm::Cancel(entry.thread());
  }

  const absl::Status cause_;
};

CancelContext WithDeadlineAt(const Context& parent, TimePoint deadline, TimePoint now,
                             const absl::Status& cause) {
  const std::optional<TimePoint> inherited = parent.Deadline();
  if (inherited && *inherited < deadline) return WithCancel(parent);
  auto* scope = new DeadlineScope(deadline, cause);
  scope->Attach(ContextAccess::ScopeOf(parent));
  if (scope->verdict() == nullptr) scope->Start(deadline, now);
  return ContextAccess::Wrap(parent, scope);
}

// A leaf that starts a function when it ends. It holds itself until it is settled.
class CallbackScope final : public Scope {
 public:
  CallbackScope(std::unique_ptr<Callback> callback, Where where)
      : callback_(callback.release()), where_(where) {
    (void)TryHold();
  }
  ~CallbackScope() override { Claim().reset(); }

  bool Stop() {
    const std::unique_ptr<Callback> callback = Claim();
    if (callback) Cancel(absl::OkStatus());
    return callback != nullptr;
  }

 private:
  std::unique_ptr<Callback> Claim() {
    return std::unique_ptr<Callback>(callback_.exchange(nullptr, std::memory_order_acq_rel));
  }

  void OnSettled(bool ended) noexcept override {
    if (std::unique_ptr<Callback> callback = ended ? Claim() : nullptr) {
      Go([function = std::move(callback)] { function->Call(); }, where_);
    }
    DropHold();  // Never the last: the caller has one.
  }

  std::atomic<Callback*> callback_;  // Owned. Whoever takes it decides whether it runs.
  const Where where_;
};

// What the user of NotifyContext holds. A goroutine waits for the signal and ends the scope above,
// and so does not keep this one alive.
class SignalScope final : public Scope {
 public:
  SignalScope(CancelFunc cancel_above, Chan<int> signals)
      : cancel_above_(std::move(cancel_above)), signals_(std::move(signals)) {}
  ~SignalScope() override { Stop(); }

  void Cancel(const absl::Status& cause) override {
    Scope::Cancel(cause);
    Stop();
  }

 private:
  void Stop() {
    cancel_above_();
    StopNotify(signals_);
  }

  const CancelFunc cancel_above_;
  const Chan<int> signals_;
};

absl::Status SignalCause(int signal) {
  const char* description = sigdescr_np(signal);
  std::string name = description != nullptr ? description : "signal " + std::to_string(signal);
  name.front() = absl::ascii_tolower(static_cast<unsigned char>(name.front()));
  return absl::CancelledError(name + " signal received");
}

absl::Status ErrorFor(absl::StatusCode code) {
  // Never destroyed, as goroutines may run while the process exits.
  static const auto& cancelled = *new absl::Status(absl::CancelledError("context canceled"));
  static const auto& exceeded =
      *new absl::Status(absl::DeadlineExceededError("context deadline exceeded"));
  return code == absl::StatusCode::kCancelled ? cancelled : exceeded;
}

const Verdict* VerdictOf(const Context& ctx) {
  Scope* scope = ContextAccess::ScopeOf(ctx);
  return scope != nullptr ? scope->verdict() : nullptr;
}

}  // namespace

uint64_t KeyIdentity::Assign() const {
  static std::atomic<uint64_t> last{0};
  if (Peek() == 0) {
    uint64_t none = 0;
    number_.compare_exchange_strong(none, last.fetch_add(1, std::memory_order_relaxed) + 1,
                                    std::memory_order_relaxed);
  }
  return Peek();
}

void ValueNode::Destroy() noexcept {
  for (const ValueNode* node = this; node != nullptr;) {
    ValueNode* const rest = node->rest_;
    delete node;
    node = rest != nullptr && rest->Disown() ? rest : nullptr;
  }
}

StopFunc WhenDone(const Context& ctx, std::unique_ptr<Callback> callback, Where where) {
  auto* scope = new CallbackScope(std::move(callback), where);
  scope->Attach(ContextAccess::ScopeOf(ctx));
  return ContextAccess::Stopper(scope);
}

}  // namespace detail

absl::Status Context::Err() const {
  const detail::Verdict* verdict = detail::VerdictOf(*this);
  return verdict != nullptr ? detail::ErrorFor(verdict->code) : absl::OkStatus();
}

absl::Status Context::Cause() const {
  const detail::Verdict* verdict = detail::VerdictOf(*this);
  if (verdict == nullptr) return absl::OkStatus();
  return verdict->cause.ok() ? detail::ErrorFor(verdict->code) : verdict->cause;
}

std::optional<TimePoint> Context::Deadline() const {
  const detail::Scope* scope = detail::ContextAccess::ScopeOf(*this);
  return scope != nullptr ? scope->deadline() : std::nullopt;
}

void CancelFunc::operator()() const { (*this)(absl::OkStatus()); }

void CancelFunc::operator()(const absl::Status& cause) const {
  // A goroutine that the cancel wakes may destroy this very handle.
  const CancelFunc self = *this;
  detail::Require(self.scope(), "call of nil CancelFunc").Cancel(cause);
}

bool StopFunc::operator()() const {
  // The function may own this very handle.
  const StopFunc self = *this;
  return detail::Require<detail::CallbackScope>(self.scope(), "call of nil StopFunc").Stop();
}

CancelContext WithCancel(const Context& parent) {
  return detail::MakeChild(parent, new detail::Scope());
}

CancelContext WithDeadline(const Context& parent, TimePoint deadline, const absl::Status& cause) {
  return detail::WithDeadlineAt(parent, deadline, Now(), cause);
}

CancelContext WithTimeout(const Context& parent, detail::Duration timeout,
                          const absl::Status& cause) {
  const TimePoint now = Now();
  return detail::WithDeadlineAt(parent, timeout.After(now), now, cause);
}

CancelContext NotifyContext(const Context& parent, const std::vector<int>& signals) {
  const CancelContext above = WithCancel(parent);
  const Chan<int> arrivals(1);
  CancelContext child =
      detail::MakeChild(above.ctx, new detail::SignalScope(above.cancel, arrivals));
  Notify(arrivals, signals);
  const detail::SpawnOptions options{.name = "NotifyContext", .internal = true};
  detail::GoAt(&options, detail::Where::current(), [above, arrivals] {
    std::optional<int> signal;
    Select(Recv(arrivals, &signal), Recv(above.ctx.Done()));
    if (signal) above.cancel(detail::SignalCause(*signal));
  });
  return child;
}

Context WithoutCancel(const Context& parent) {
  return detail::ContextAccess::Derive(parent, nullptr);
}

}  // namespace goro
