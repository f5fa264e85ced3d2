// Channels: typed queues that goroutines and plain threads send on and receive from.
//
// Chan<T>, SendChan<T> and RecvChan<T> are handles: copies share one channel, which lives as long
// as any of them, and a moved-from handle stays as it was. Waiters are served in order of arrival.
// A channel may be destroyed as soon as a wait on it returns.
//
// A value's destructor may park. But a noexcept move constructor, and the destructor of the husk
// that it leaves, run under the channel's lock, and must not call goro.
#pragma once

#include <concepts>
#include <cstddef>
#include <iterator>
#include <optional>
#include <type_traits>
#include <utility>

#include "goro/detail/chan_core.hpp"
#include "goro/detail/outgoing.hpp"

namespace goro {
namespace detail {

template <class T>
class ChanHandle {
 public:
  using value_type = T;

  // The values in the buffer, and its room. Both are 0 for a nil channel, and for a timer's.
  [[nodiscard]] size_t Len() const { return buffered() ? core_->SettledSize() : 0; }
  [[nodiscard]] size_t Cap() const { return buffered() ? core_->capacity() : 0; }

  // False for a nil channel.
  explicit operator bool() const { return static_cast<bool>(core_); }

  friend bool operator==(const ChanHandle&, const ChanHandle&) = default;
  friend bool operator==(const ChanHandle& handle, std::nullptr_t) { return !handle; }

  template <class H>
  friend H AbslHashValue(H state, const ChanHandle& handle) {
    return H::combine(std::move(state), handle.core_.get());
  }

  friend ChanCore* CoreOf(const ChanHandle& handle) { return handle.core_.get(); }

 protected:
  ChanHandle() = default;
  explicit ChanHandle(ChanCore* owned) : core_(owned) {}

 private:
  [[nodiscard]] bool buffered() const { return core_ && !core_->timed(); }

  Ref<ChanCore> core_;
};

template <class T>
[[gnu::always_inline]] inline void ReceiveFrom(ChanCore* core, std::optional<T>& out) {
  if (core == nullptr) [[unlikely]]
    ParkForever(WaitReason::kChanReceiveNil);
  if constexpr (kBoxed<T>) {
    std::optional<Stored<T>> box;
    static_cast<TypedChan<T>*>(core)->Receive(box);
    if (box) out.emplace(Unstore<T>(*box));
  } else {
    static_cast<TypedChan<T>*>(core)->Receive(out);
  }
}

// Whether a poll can fail by the channel's mark. It enters the runtime before it decides, so that a
// loop of polls can be preempted, and synctest can run another goroutine first.
template <bool (ChanCore::*kMarked)() const>
[[gnu::always_inline]] inline bool FailsByMark(const ChanCore& core) {
  if (!(core.*kMarked)()) return false;
  const Entry entry;
  return (core.*kMarked)();
}

// The sending half of a handle.
template <class Handle, class T>
class Sender {
 public:
  // Sends `value`, parking until a receiver or a buffer slot takes it. Writes made before Send are
  // visible after the matching Recv. Throws Panic if the channel is closed first, even while
  // parked. On a nil channel it parks for good.
  [[gnu::always_inline]] void Send(T&& value) const {
    auto* channel = static_cast<TypedChan<T>*>(core());
    if (channel == nullptr) [[unlikely]]
      ParkForever(WaitReason::kChanSendNil);
    if constexpr (kBoxed<T>) {
      Stored<T> box = Store<T>(std::move(value));
      channel->Send(box);
    } else {
      channel->Send(value);
    }
  }

  // One overload that took a T would copy a large temporary once more.
  [[gnu::always_inline]] void Send(const T& value) const
    requires std::copy_constructible<T>
  {
    Send(T(value));
  }

  void Send() const
    requires std::same_as<T, Unit>
  {
    Send(Unit{});
  }

  // Sends `value` if that needs no wait, and moves from it only then. Throws Panic if the channel
  // is closed.
  template <std::convertible_to<T> U = T>
  bool TrySend(U&& value) const {
    if (core() == nullptr || FailsByMark<&ChanCore::Jammed>(*core())) return false;
    Outgoing<T, U> outgoing(std::forward<U>(value));
    const Loan* loans = nullptr;
    outgoing.Borrow(loans);
    Outcome outcome = Outcome::kBlocked;
    {
      Section section(core()->lock(), Section::Unordered{});
      Goroutine* woken = nullptr;
      outcome = outgoing.OfferTo(*core(), woken);
      if (outcome == Outcome::kBlocked) core()->MarkJammed();
      section.UnlockAndWake(woken);
    }
    if (outcome != Outcome::kDone) outgoing.GiveBack();
    if (outcome == Outcome::kClosed) ThrowSendOnClosed();
    return outcome == Outcome::kDone;
  }

  bool TrySend() const
    requires std::same_as<T, Unit>
  {
    return TrySend(Unit{});
  }

  // Ends the channel: receivers drain it and then get nothing, and senders throw. Throws Panic if
  // it is nil or already closed.
  void Close() const { CloseChan(core()); }

 private:
  friend Handle;
  Sender() = default;

  [[nodiscard]] ChanCore* core() const { return CoreOf(static_cast<const Handle&>(*this)); }
};

struct ChanHash {
  template <class T>
  size_t operator()(const ChanHandle<T>& handle) const {
    return std::hash<const void*>()(CoreOf(handle));
  }
};

}  // namespace detail

// A channel that can only be received from. It is nil by default.
template <class T = Unit>
class RecvChan : public detail::ChanHandle<T> {
 public:
  class Iterator;

  RecvChan() = default;
  RecvChan(std::nullptr_t) {}  // NOLINT(*-explicit-*)
  RecvChan(std::in_place_t /*adopt*/, detail::ChanCore* owned) : detail::ChanHandle<T>(owned) {}

  // Parks until there is a value. Returns nothing once the channel is closed and drained. On a nil
  // channel it parks for good.
  [[gnu::always_inline]] std::optional<T> Recv() const {
    std::optional<T> value(detail::Nothing<T>());
    detail::ReceiveFrom(CoreOf(*this), value);
    return value;
  }

  // Returns nothing if no value is ready, or the channel is closed; Select tells which.
  std::optional<T> TryRecv() const {
    auto* channel = static_cast<detail::TypedChan<T>*>(CoreOf(*this));
    if (channel == nullptr) return std::nullopt;
    if (detail::FailsByMark<&detail::ChanCore::Quiet>(*channel)) return std::nullopt;
    if (channel->timed()) channel->CatchUp();
    std::optional<detail::Stored<T>> value(detail::Nothing<T>());
    {
      detail::Section section(channel->lock(), detail::Section::Unordered{});
      detail::Goroutine* woken = nullptr;
      if (channel->Take(value, woken) == detail::Outcome::kBlocked) channel->MarkQuiet();
      section.UnlockAndWake(woken);
    }
    if (!value) return std::nullopt;
    return std::optional<T>(std::in_place, detail::Unstore<T>(*value));
  }

  // `for (auto value : channel)` receives until the channel is closed and drained.
  [[nodiscard, gnu::always_inline]] Iterator begin() const { return Iterator(CoreOf(*this)); }
  [[nodiscard]] std::default_sentinel_t end() const { return {}; }
};

template <class T>
class RecvChan<T>::Iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;
  // The value is the loop's to keep, so it is moved where that differs from a copy.
  using reference = std::conditional_t<std::is_trivially_copy_constructible_v<T>, T&, T&&>;

  [[gnu::always_inline]] explicit Iterator(detail::ChanCore* core)
      : core_(detail::Ref<detail::ChanCore>::Share(core)) {
    ++*this;
  }

  reference operator*() const { return static_cast<reference>(*value_); }

  [[gnu::always_inline]] Iterator& operator++() {
    value_.reset();
    detail::ReceiveFrom(core_.get(), value_);
    return *this;
  }
  void operator++(int) { ++*this; }

  bool operator==(std::default_sentinel_t /*end*/) const { return !value_; }

 private:
  detail::Ref<detail::ChanCore> core_;  // As in Go, the loop may assign to the handle.
  mutable std::optional<T> value_;
};

// A channel of T, which may be move-only and needs no default constructor. Unlike Go's zero value,
// `Chan<T> c;` is a live, unbuffered channel; only nullptr makes a nil one.
template <class T = Unit>
class Chan : public RecvChan<T>, public detail::Sender<Chan<T>, T> {
 public:
  Chan() : Chan(0) {}
  Chan(std::nullptr_t) {}  // NOLINT(*-explicit-*)

  // Buffers up to `capacity` values. Throws Panic if that is negative or absurd.
  template <std::integral Size>
  explicit Chan(Size capacity)
      : RecvChan<T>(std::in_place, detail::TypedChan<T>::Make(static_cast<size_t>(capacity))) {}
};

// A channel that can only be sent on and closed. It is nil by default.
template <class T = Unit>
class SendChan : public detail::ChanHandle<T>, public detail::Sender<SendChan<T>, T> {
 public:
  SendChan() = default;
  SendChan(std::nullptr_t) {}                                           // NOLINT(*-explicit-*)
  SendChan(const Chan<T>& channel) : detail::ChanHandle<T>(channel) {}  // NOLINT(*-explicit-*)
};

}  // namespace goro

template <class T>
struct std::hash<goro::Chan<T>> : goro::detail::ChanHash {};
template <class T>
struct std::hash<goro::SendChan<T>> : goro::detail::ChanHash {};
template <class T>
struct std::hash<goro::RecvChan<T>> : goro::detail::ChanHash {};
