// Doing something exactly once.
#pragma once

#include <atomic>
#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "goro/go.hpp"

namespace goro {

// Lets one call through. It may be destroyed as soon as any Do returns, provided that every other
// Do has parked or is the one that ran.
class Once {
 public:
  constexpr Once() = default;
  Once(const Once&) = delete;
  Once& operator=(const Once&) = delete;
  ~Once() = default;

  // Calls `f` if this is the first Do. Others park until that call has ended, and then see its
  // writes. A call that throws counts as done, and only its own Do throws. If `f` calls Do on the
  // same Once, it parks for good.
  template <std::invocable F>
  void Do(F&& f) {
    if (state_.load(std::memory_order_acquire) == this || !Begin()) [[likely]]
      return;
    try {
      (void)std::forward<F>(f)();
    } catch (...) {
      Finish();
      throw;
    }
    Finish();
  }

 private:
  // Returns true to the first caller, and false to the others once it has finished.
  bool Begin();
  void Finish();

  // Null at first, and `this` when done; between those, the top of a stack of waiters. It is one
  // word with no lock, so that callers on many Ps only read it, and so that the exchange in Finish
  // (which pairs with every acquire load) is the last touch.
  std::atomic<void*> state_{nullptr};
};

// What OnceValue and OnceFunc return. Copies share one result.
template <class F>
class OnceCall {
  using Result = std::remove_cvref_t<std::invoke_result_t<F>>;

 public:
  explicit OnceCall(F f) : state_(std::make_shared<State>()) {
    state_->function.emplace(std::move(f));
  }
  // There is no move, so that a moved-from handle stays as it was.
  OnceCall(const OnceCall&) = default;
  OnceCall& operator=(const OnceCall&) = default;
  ~OnceCall() = default;

  // Returns void, or a const reference that lasts as long as any copy of this.
  decltype(auto) operator()() const {
    State& state = *state_;
    state.once.Do([&state] {
      try {
        if constexpr (std::is_void_v<Result>) {
          (*std::move(state.function))();
        } else {
          state.result.emplace((*std::move(state.function))());
        }
      } catch (...) {
        state.exception = std::current_exception();
      }
      state.function.reset();
    });
    if (state.exception) std::rethrow_exception(state.exception);
    if constexpr (!std::is_void_v<Result>) return std::as_const(*state.result);
  }

 private:
  struct State {
    Once once;
    // The rest is written inside once.Do.
    std::optional<F> function;
    std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> result;
    std::exception_ptr exception;
  };

  std::shared_ptr<State> state_;
};

// A callable that runs `f` on its first call and then destroys it. Every call returns that result,
// or rethrows that exception. For several values, return a pair or an absl::StatusOr.
template <Spawnable F>
[[nodiscard]] OnceCall<std::decay_t<F>> OnceValue(F&& f) {
  return OnceCall<std::decay_t<F>>(std::forward<F>(f));
}

// Go's name for the same, where `f` returns nothing.
template <Spawnable F>
[[nodiscard]] OnceCall<std::decay_t<F>> OnceFunc(F&& f) {
  return OnceValue(std::forward<F>(f));
}

}  // namespace goro
