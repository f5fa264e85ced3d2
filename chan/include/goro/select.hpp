// Select: waiting on several channel operations at once.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "goro/chan.hpp"
#include "goro/detail/select_cases.hpp"
#include "goro/time.hpp"

namespace goro {
namespace detail {

template <class C>
using ElementOf = typename std::remove_cvref_t<C>::value_type;

}  // namespace detail

// A Chan or a RecvChan.
template <class C>
concept Receivable = std::derived_from<std::remove_cvref_t<C>, RecvChan<detail::ElementOf<C>>>;

// A Chan or a SendChan.
template <class C>
concept Sendable = std::derived_from<std::remove_cvref_t<C>, Chan<detail::ElementOf<C>>> ||
                   std::derived_from<std::remove_cvref_t<C>, SendChan<detail::ElementOf<C>>>;

// What Recv, Send, Timeout and Default return.
template <class C>
concept SelectCase = requires(std::remove_reference_t<C>& c, detail::Slot& slot) {
  c.Describe(slot);
  c.Finish(false);
};

// Receives from `channel`. The handler gets the value, or nothing if the channel is closed.
template <Receivable C, class Handler = detail::NoHandler>
  requires std::invocable<Handler&, std::optional<detail::ElementOf<C>>> || std::invocable<Handler&>
[[nodiscard]] auto Recv(C&& channel, Handler handler = {}) {
  return detail::RecvCase<detail::ElementOf<C>, Handler>(
      CoreOf(channel), !std::is_lvalue_reference_v<C>, std::move(handler));
}

// Receives into `*value`, which is emptied if the channel is closed, and untouched if this case is
// not chosen.
template <Receivable C>
[[nodiscard]] auto Recv(C&& channel, std::optional<detail::ElementOf<C>>* value) {
  return detail::RecvCase<detail::ElementOf<C>, decltype(value)>(
      CoreOf(channel), !std::is_lvalue_reference_v<C>, value);
}

// Sends `value`. An lvalue is copied. An rvalue is moved from only if this case is chosen, and so
// must outlive the select; but a move-only one whose conversion to the element type may throw is
// converted at once. If the channel is closed, the select throws Panic.
template <Sendable C, std::convertible_to<detail::ElementOf<C>> U = detail::ElementOf<C>,
          std::invocable Handler = detail::NoHandler>
[[nodiscard]] auto Send(C&& channel, U&& value, Handler handler = {}) {
  return detail::SendCase<detail::ElementOf<C>, U, Handler>(
      CoreOf(channel), !std::is_lvalue_reference_v<C>, std::forward<U>(value), std::move(handler));
}

template <Sendable C, std::invocable Handler = detail::NoHandler>
  requires std::same_as<detail::ElementOf<C>, Unit>
[[nodiscard]] auto Send(C&& channel, Handler handler = {}) {
  return Send(std::forward<C>(channel), Unit{}, std::move(handler));
}

// Ready once `duration` has passed since the select began: Recv(After(duration)), but with no
// allocation, and no timer at all unless the select parks.
template <std::invocable Handler = detail::NoHandler>
[[nodiscard]] auto Timeout(detail::Duration duration, Handler handler = {}) {
  return detail::ChannelFreeCase<detail::CaseKind::kTimeout, Handler>(duration.value(),
                                                                      std::move(handler));
}

// Chosen if there is an instant at which no other case is ready.
template <std::invocable Handler = detail::NoHandler>
[[nodiscard]] auto Default(Handler handler = {}) {
  return detail::ChannelFreeCase<detail::CaseKind::kDefault, Handler>({}, std::move(handler));
}

namespace detail {

struct Choice {
  int position = -1;
  bool closed = false;
};

template <class Case>
inline constexpr bool kIsDefault = std::remove_reference_t<Case>::kKind == CaseKind::kDefault;

template <class Case>
[[gnu::always_inline]] inline Choice TryCase(Thread& thread, Case& c, int position) {
  if constexpr (Case::kKind == CaseKind::kRecv || Case::kKind == CaseKind::kSend) {
    Goroutine* woken = nullptr;
    Guard guard(thread.bias, c.channel()->lock());
    const Outcome outcome = c.Attempt(woken);
    guard.Unlock();
    if (woken != nullptr) Wake(thread, woken);
    return {outcome == Outcome::kBlocked ? -1 : position, outcome == Outcome::kClosed};
  } else {
    return {position, false};
  }
}

// Whether `c` is surely not ready, between self.Begin() and End(). Nobody else changes a channel
// that is biased to `self`. One other may go by its mark: two would not be seen at one instant.
template <class Case>
[[gnu::always_inline]] inline bool IsBlocked(const Case& c, const BiasOwner& self, int& others) {
  const ChanCore* core = c.channel();
  if (core == nullptr || (core->lock().BiasedTo(self) && !core->timed())) return !c.LooksReady();
  return (Case::kKind == CaseKind::kRecv ? core->Quiet() : core->Jammed()) && ++others == 1;
}

// Looks at the channels without their locks, and locks only the one that it chooses.
template <int... kPositions, class... Cases>
[[gnu::always_inline]] inline Choice ChooseQuickly(
    std::integer_sequence<int, kPositions...> /*positions*/, Cases&... cases) {
  const Entry entry;
  Thread& thread = entry.thread();
  if constexpr ((kIsDefault<Cases> || ...)) {
    thread.bias.Begin();
    int others = 0;
    const bool none = (IsBlocked(cases, thread.bias, others) && ...);
    thread.bias.End();
    if (none) return {((kIsDefault<Cases> ? kPositions : 0) + ...), false};
  }
  std::array<int, sizeof...(Cases)> ready{};
  uint32_t count = 0;
  ((ready[count] = kPositions, count += cases.LooksReady() ? 1 : 0), ...);
  Choice choice;
  if (count == 0) return choice;
  const int position = ready[count == 1 ? 0 : thread.Random(count)];
  (void)((position == kPositions && (choice = TryCase(thread, cases, kPositions), true)) || ...);
  return choice;
}

template <class... Cases>
[[gnu::always_inline]] inline Choice ChooseSlowly(Cases&... cases) {
  std::array<Slot, sizeof...(Cases)> slots;
  std::array<ChanCore*, sizeof...(Cases)> scratch;
  size_t next = 0;
  (cases.Describe(slots[next++]), ...);
  const int position = SelectAmong(slots, scratch);
  return {position, slots[position].closed};
}

template <class Case>
[[gnu::always_inline]] inline void BorrowValue(Case& c, [[maybe_unused]] const Loan*& loans) {
  if constexpr (Case::kKind == CaseKind::kSend) c.Borrow(loans);
}

template <int... kPositions, class... Cases>
[[gnu::always_inline]] inline int SelectAt(std::integer_sequence<int, kPositions...> positions,
                                           Cases&... cases) {
  const Loan* loans = nullptr;
  (BorrowValue(cases, loans), ...);
  Choice choice = ChooseQuickly(positions, cases...);
  if (choice.position < 0) choice = ChooseSlowly(cases...);
  ((choice.position != kPositions ? cases.Pass() : void()), ...);
  (void)((choice.position == kPositions && (cases.Finish(choice.closed), true)) || ...);
  return choice.position;
}

}  // namespace detail

// Runs one case that is ready, chosen uniformly, parking until there is one. Returns its position.
// Its handler runs after the choice, outside every lock. A nil channel is never ready, and with no
// cases it parks for good.
template <SelectCase... Cases>
[[gnu::always_inline]] inline int Select(Cases&&... cases) {
  static_assert((0 + ... + (detail::kIsDefault<Cases> ? 1 : 0)) <= 1,
                "a select has at most one Default");
  if constexpr (sizeof...(Cases) == 0) {
    detail::ParkForever(detail::WaitReason::kSelectNoCases);
  } else {
    return detail::SelectAt(std::make_integer_sequence<int, sizeof...(Cases)>(), cases...);
  }
}

}  // namespace goro
