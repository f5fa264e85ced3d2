// A value that may or may not get sent, by TrySend or a select.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "goro/detail/chan_core.hpp"

namespace goro::detail {

// A caller's object that has been moved into a box. Cases that offer one object share one box.
struct Loan {
  void* origin;
  void* box;
  const Loan* earlier;
};

// `U` is as a forwarding reference deduces it. An lvalue is copied. An rvalue is left as it was
// unless it is sent: it is moved under the channel's lock if that cannot throw, and otherwise it is
// copied, or moved out and back.
template <class T, class U>
class Outgoing {
  static constexpr bool kRvalue = !std::is_reference_v<U> && !std::is_const_v<U>;
  static constexpr bool kLent = kRvalue && !kBoxed<T> && !std::is_trivially_copyable_v<U> &&
                                std::is_nothrow_constructible_v<T, U>;
  static constexpr bool kMovedBack =
      kRvalue && kBoxed<T> && std::is_same_v<U, T> && std::is_move_assignable_v<T>;

 public:
  // Whether it refers to the caller's object.
  static constexpr bool kBorrows = kLent || kMovedBack;

  explicit Outgoing(U&& value) : held_(Hold(std::forward<U>(value))) {
    if constexpr (kMovedBack) loan_.origin = std::addressof(value);
  }

  // Call it before offering the value, outside the runtime. `latest` lists the select's loans.
  void Borrow([[maybe_unused]] const Loan*& latest) {
    if constexpr (kMovedBack) {
      for (const Loan* other = latest; other != nullptr; other = other->earlier) {
        if (other->origin != loan_.origin) continue;
        loan_.box = other->box;
        return;
      }
      held_ = Store<T>(std::move(origin()));
      loan_.box = &held_;
      loan_.earlier = std::exchange(latest, &loan_);
    }
  }

  [[gnu::always_inline]] Outcome OfferTo(ChanCore& core, Goroutine*& woken) {
    return static_cast<TypedChan<T>&>(core).Offer(value(), woken);
  }

  void Describe(ChanWaiter& waiter) {
    waiter.value = std::addressof(value());
    waiter.convert = nullptr;
    if constexpr (kLent && !std::is_same_v<U, T>) {
      waiter.convert = [](void* value, void* into) {
        static_cast<std::optional<T>*>(into)->emplace(std::move(*static_cast<U*>(value)));
      };
    }
  }

  // Call it if the value was not sent.
  void GiveBack() {
    if constexpr (kMovedBack) {
      if (held_ != nullptr) origin() = Unstore<T>(held_);
    }
  }

  // The value, for a case that will outlive the caller's object.
  T Surrender() {
    if constexpr (kLent) {
      return static_cast<T>(std::move(*held_));
    } else {
      return std::move(origin());
    }
  }

 private:
  using Source = std::remove_reference_t<U>;
  using Held = std::conditional_t<kLent, Source*, Stored<T>>;

  static Held Hold(U&& value) {
    if constexpr (kLent) {
      return std::addressof(value);
    } else if constexpr (kMovedBack) {
      return nullptr;
    } else if constexpr (kRvalue && std::is_constructible_v<T, const Source&>) {
      return Store<T>(std::as_const(value));
    } else {
      return Store<T>(std::forward<U>(value));
    }
  }

  auto& value() {
    if constexpr (kLent) {
      return *held_;
    } else if constexpr (kMovedBack) {
      return *static_cast<Held*>(loan_.box);
    } else {
      return held_;
    }
  }

  T& origin() { return *static_cast<T*>(loan_.origin); }

  Held held_;
  [[no_unique_address]] std::conditional_t<kMovedBack, Loan, Unit> loan_{};
};

}  // namespace goro::detail
