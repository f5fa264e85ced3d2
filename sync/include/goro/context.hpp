// Cancellation, deadlines and request values, passed down a tree of calls.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "goro/chan.hpp"
#include "goro/detail/context_value.hpp"
#include "goro/detail/ref.hpp"
#include "goro/go.hpp"
#include "goro/signal.hpp"
#include "goro/time.hpp"

namespace goro {
namespace detail {
struct ContextAccess;
}  // namespace detail

// Names a value of type T in a context. Each key object is a different key, so one that a header
// declares should be `inline`.
template <class T>
class ContextKey {
 public:
  constexpr ContextKey() = default;
  ContextKey(const ContextKey&) = delete;
  ContextKey& operator=(const ContextKey&) = delete;
  ~ContextKey() = default;

  [[nodiscard]] const detail::KeyIdentity& identity() const { return identity_; }

 private:
  detail::KeyIdentity identity_;
};

// A handle: copies share one context, and any goroutine or thread may use it. A context ends once,
// and ends all that derive from it. Writes made before a cancel are visible to whoever sees it.
class Context {
 public:
  // The same as Background().
  constexpr Context() = default;

  // Closed when the context ends; nil if it never can. The channel works on after every other
  // handle has gone. It is lent, since copying a handle writes to a count that all Ps share.
  [[nodiscard]] const RecvChan<>& Done() const& { return done_; }
  [[nodiscard]] RecvChan<> Done() const&& { return done_; }

  // OK until Done() is closed; from then on kCancelled or kDeadlineExceeded.
  [[nodiscard]] absl::Status Err() const;

  // The status that was given for the end of this context or of the ancestor that ended it, and
  // otherwise Err().
  [[nodiscard]] absl::Status Cause() const;

  // The earliest deadline of this context and those that can end it.
  [[nodiscard]] std::optional<TimePoint> Deadline() const;

  // The nearest value for `key`, or null. It lasts as long as any copy of this context.
  template <class T>
  [[nodiscard]] const T* Value(const ContextKey<T>& key) const {
    const detail::ValueNode* node = detail::ValueNode::Find(values_.get(), key.identity().Peek());
    return node != nullptr ? &static_cast<const detail::TypedValue<T>*>(node)->value : nullptr;
  }

  friend bool operator==(const Context&, const Context&) = default;
  template <class H>
  friend H AbslHashValue(H state, const Context& ctx) {
    return H::combine(std::move(state), ctx.scope(), ctx.values_.get());
  }

 private:
  friend struct detail::ContextAccess;
  friend struct std::hash<Context>;
  template <class T>
  friend Context WithValue(const Context&, const ContextKey<T>&, std::type_identity_t<T>);

  // Takes over a count of each, or null.
  Context(detail::ChanCore* scope, detail::ValueNode* values)
      : done_(std::in_place, scope), values_(values) {}

  // A detail::Scope, or null if nothing can end this.
  [[nodiscard]] detail::ChanCore* scope() const { return CoreOf(done_); }

  // Cancellation and values are kept apart, so that neither has to walk past the other.
  RecvChan<> done_;
  detail::Ref<detail::ValueNode> values_;
};

namespace detail {

// What CancelFunc and StopFunc have in common: a handle to a Scope, nil by default.
template <class Self>
class ScopeHandle {
 public:
  explicit operator bool() const { return static_cast<bool>(scope_); }
  friend bool operator==(const Self& a, const Self& b) { return a.scope() == b.scope(); }
  template <class H>
  friend H AbslHashValue(H state, const Self& handle) {
    return H::combine(std::move(state), handle.scope());
  }

  struct Hash {
    size_t operator()(const ScopeHandle& handle) const noexcept {
      return std::hash<const void*>()(handle.scope());
    }
  };

  [[nodiscard]] ChanCore* scope() const { return scope_.get(); }

 private:
  friend Self;

  constexpr ScopeHandle() = default;
  // Takes over a count.
  explicit ScopeHandle(ChanCore* scope) : scope_(scope) {}

  Ref<ChanCore> scope_;
};

}  // namespace detail

// Ends a context. It is a handle, and dropping it cancels nothing. Calling a nil one throws Panic.
class CancelFunc : public detail::ScopeHandle<CancelFunc> {
 public:
  constexpr CancelFunc() = default;

  // When it returns, the context and all that derive from it have ended. Only the first end counts.
  // It does not wait for the work to stop.
  void operator()() const;
  // Also makes `cause`, unless that is OK, their Cause(). Err() is kCancelled all the same.
  void operator()(const absl::Status& cause) const;

 private:
  friend struct detail::ContextAccess;
  explicit CancelFunc(detail::ChanCore* scope) : ScopeHandle(scope) {}
};

// What AfterFunc returns. It is a handle, and dropping it stops nothing. Calling a nil one throws
// Panic.
class StopFunc : public detail::ScopeHandle<StopFunc> {
 public:
  constexpr StopFunc() = default;

  // Returns true if this call kept the function from running, and then destroys it. Returns false
  // if it has been started or stopped already, without waiting for it.
  bool operator()() const;

 private:
  friend struct detail::ContextAccess;
  explicit StopFunc(detail::ChanCore* scope) : ScopeHandle(scope) {}
};

struct CancelContext {
  Context ctx;
  CancelFunc cancel;
};

// The root: it never ends, and has no deadline and no values.
[[nodiscard]] inline Context Background() { return {}; }

// A child that ends with `parent`, or on cancel(). Once its handles have all gone it costs the
// parent nothing, cancelled or not.
[[nodiscard]] CancelContext WithCancel(const Context& parent);

// A child that also ends, with kDeadlineExceeded, when Now() reaches `deadline`; at once if it has.
// `cause`, unless it is OK, is then its Cause().
[[nodiscard]] CancelContext WithDeadline(const Context& parent, TimePoint deadline,
                                         const absl::Status& cause = absl::OkStatus());

// The same, `timeout` from now. That is any std::chrono::duration.
[[nodiscard]] CancelContext WithTimeout(const Context& parent, detail::Duration timeout,
                                        const absl::Status& cause = absl::OkStatus());

// A child that also ends when one of `signals` arrives, with a Cause() that names it. They stay
// caught until cancel() is called or every handle has gone. See Notify for which are allowed.
[[nodiscard]] CancelContext NotifyContext(const Context& parent, const std::vector<int>& signals);

// The values of `parent`, with no deadline and no end.
[[nodiscard]] Context WithoutCancel(const Context& parent);

// `parent` with one more value, which hides any earlier one for `key`.
template <class T>
[[nodiscard]] Context WithValue(const Context& parent, const ContextKey<T>& key,
                                std::type_identity_t<T> value) {
  auto* node =
      new detail::TypedValue<T>(parent.values_.get(), key.identity().Assign(), std::move(value));
  if (parent.done_) parent.scope()->Retain();
  return {parent.scope(), node};
}

namespace detail {

class Callback {
 public:
  Callback() = default;
  Callback(const Callback&) = delete;
  Callback& operator=(const Callback&) = delete;
  virtual ~Callback() = default;
  virtual void Call() = 0;
};

StopFunc WhenDone(const Context& ctx, std::unique_ptr<Callback> callback, Where where);

}  // namespace detail

// Runs f() as a goroutine once `ctx` ends; at once if it has. `f` is kept until it has run, or is
// stopped, or no handle is left that could end `ctx`.
template <Spawnable F>
StopFunc AfterFunc(const Context& ctx, F&& f, detail::Where where = detail::Where::current()) {
  struct Holder final : detail::Callback {
    explicit Holder(F&& given) : function(std::forward<F>(given)) {}
    void Call() override { (void)std::move(function)(); }
    std::decay_t<F> function;
  };
  return detail::WhenDone(ctx, std::make_unique<Holder>(std::forward<F>(f)), where);
}

}  // namespace goro

template <>
struct std::hash<goro::Context> {
  size_t operator()(const goro::Context& ctx) const noexcept {
    const std::hash<const void*> address;
    return (address(ctx.scope()) * 31) + address(ctx.values_.get());
  }
};

template <>
struct std::hash<goro::CancelFunc> : goro::CancelFunc::Hash {};
template <>
struct std::hash<goro::StopFunc> : goro::StopFunc::Hash {};
