// The cases of a select. Each has the same few members, which Select calls inline when a case is
// ready at once; otherwise it describes them as Slots, for the code that all selects share.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "goro/detail/chan_core.hpp"
#include "goro/detail/outgoing.hpp"
#include "goro/time.hpp"

namespace goro::detail {

enum class CaseKind : uint8_t { kRecv, kSend, kTimeout, kDefault, kDisabled };

// One case, without its types.
struct Slot : ChanWaiter {
  CaseKind kind;
  ChanCore* channel;  // Null for a nil channel, and for the kinds that have none.
  void* owner;
  Outcome (*attempt)(void* owner, Goroutine*& woken);
  std::chrono::nanoseconds timeout;
  const Slot* next_repeat;  // Among those whose channel an earlier slot has too.
};

// Completes one case, parking if need be, and returns its position. Its `closed` is then set.
// `scratch` is as long as `slots`.
int SelectAmong(std::span<Slot> slots, std::span<ChanCore*> scratch);

// Completes a case that is ready, if it finds one by trying at random. Otherwise returns -1.
int ProbeSlots(std::span<Slot> slots);

struct NoHandler {
  template <class... Args>
  void operator()(Args&&... /*unused*/) const {}
};

// A case's channel. It borrows a named handle, and keeps a temporary one alive.
class CaseChannel {
 public:
  CaseChannel(ChanCore* core, bool keep)
      : core_(core), kept_(Ref<ChanCore>::Share(keep ? core : nullptr)) {}

  [[nodiscard]] ChanCore* get() const { return core_; }
  void Keep() { kept_ = Ref<ChanCore>::Share(core_); }

 private:
  ChanCore* core_;
  Ref<ChanCore> kept_;
};

template <class Case>
void DescribeChannelCase(Case& owner, Slot& slot) {
  slot.kind = Case::kKind;
  slot.channel = owner.channel();
  slot.owner = &owner;
  slot.attempt = [](void* address, Goroutine*& woken) {
    return static_cast<Case*>(address)->Attempt(woken);
  };
}

// `Sink` is a handler, or the std::optional<T>* to fill.
template <class T, class Sink>
class RecvCase {
 public:
  static constexpr CaseKind kKind = CaseKind::kRecv;

  RecvCase(ChanCore* core, bool keep, Sink sink) : channel_(core, keep), sink_(std::move(sink)) {}

  [[nodiscard]] ChanCore* channel() const { return channel_.get(); }
  [[nodiscard]] bool LooksReady() const { return channel() && channel()->LooksReadable(); }

  // Under the channel's lock.
  [[gnu::always_inline]] Outcome Attempt(Goroutine*& woken) {
    return static_cast<TypedChan<T>*>(channel())->Take(value_, woken);
  }

  void Describe(Slot& slot) {
    DescribeChannelCase(*this, slot);
    slot.value = &value_;
  }

  void Pass() {}

  [[gnu::always_inline]] void Finish(bool /*closed*/) {
    if constexpr (std::is_same_v<Sink, std::optional<T>*>) {
      if (sink_ != nullptr) MoveTo(*sink_);
      value_.reset();
    } else {
      std::optional<T> value;
      MoveTo(value);
      if constexpr (std::invocable<Sink&, std::optional<T>>) {
        sink_(std::move(value));
      } else {
        sink_();
      }
    }
  }

  RecvCase Own() && {
    channel_.Keep();
    return std::move(*this);
  }

 private:
  [[gnu::always_inline]] void MoveTo(std::optional<T>& target) {
    if (!value_) return target.reset();
    if constexpr (kBoxed<T>) {
      const Stored<T> box = *std::exchange(value_, std::nullopt);  // The move may throw.
      target.emplace(std::move(*box));
    } else {
      target.emplace(std::move(*value_));
      value_.reset();
    }
  }

  CaseChannel channel_;
  std::optional<Stored<T>> value_{Nothing<T>()};
  [[no_unique_address]] Sink sink_;
};

template <class T, class Handler>
class OwnedSendCase;

template <class T, class U, class Handler>
class SendCase {
 public:
  static constexpr CaseKind kKind = CaseKind::kSend;

  SendCase(ChanCore* core, bool keep, U&& value, Handler handler)
      : channel_(core, keep), value_(std::forward<U>(value)), handler_(std::move(handler)) {}

  [[nodiscard]] ChanCore* channel() const { return channel_.get(); }
  [[nodiscard]] bool LooksReady() const { return channel() && channel()->LooksWritable(); }

  void Borrow(const Loan*& loans) { value_.Borrow(loans); }

  [[gnu::always_inline]] Outcome Attempt(Goroutine*& woken) {
    return value_.OfferTo(*channel(), woken);
  }

  void Describe(Slot& slot) {
    DescribeChannelCase(*this, slot);
    value_.Describe(slot);
  }

  // Another case was chosen.
  void Pass() { value_.GiveBack(); }

  void Finish(bool closed) {
    if (closed) {
      Pass();
      ThrowSendOnClosed();
    }
    handler_();
  }

  auto Own() && {
    if constexpr (Outgoing<T, U>::kBorrows) {
      return OwnedSendCase<T, Handler>(channel(), value_.Surrender(), std::move(handler_));
    } else {
      channel_.Keep();
      return std::move(*this);
    }
  }

 private:
  CaseChannel channel_;
  Outgoing<T, U> value_;
  [[no_unique_address]] Handler handler_;
};

// A send in a Selector, which borrows from a value of its own.
template <class T, class Handler>
class OwnedSendCase {
 public:
  static constexpr CaseKind kKind = CaseKind::kSend;

  OwnedSendCase(ChanCore* core, T&& value, Handler handler)
      : value_(std::move(value)), case_(core, true, std::move(value_), std::move(handler)) {
    const Loan* loans = nullptr;
    case_.Borrow(loans);
  }
  OwnedSendCase(const OwnedSendCase&) = delete;
  OwnedSendCase& operator=(const OwnedSendCase&) = delete;
  ~OwnedSendCase() = default;

  void Describe(Slot& slot) { case_.Describe(slot); }
  void Finish(bool closed) { case_.Finish(closed); }

 private:
  T value_;
  SendCase<T, T, Handler> case_;
};

// A Timeout, or the Default.
template <CaseKind kWhich, class Handler>
class ChannelFreeCase {
 public:
  static constexpr CaseKind kKind = kWhich;

  ChannelFreeCase(std::chrono::nanoseconds timeout, Handler handler)
      : timeout_(timeout), handler_(std::move(handler)) {}

  [[nodiscard]] static ChanCore* channel() { return nullptr; }
  [[nodiscard]] bool LooksReady() const {
    return kKind == CaseKind::kTimeout && timeout_.count() <= 0;
  }

  void Describe(Slot& slot) const {
    slot.kind = kKind;
    slot.channel = nullptr;
    slot.timeout = timeout_;
  }

  void Pass() {}
  void Finish(bool /*closed*/) { handler_(); }
  ChannelFreeCase Own() && { return std::move(*this); }

 private:
  std::chrono::nanoseconds timeout_;
  [[no_unique_address]] Handler handler_;
};

}  // namespace goro::detail
