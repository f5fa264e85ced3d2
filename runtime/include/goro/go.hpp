// Starting goroutines.
#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <optional>
#include <source_location>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include "goro/detail/spawn.hpp"

namespace goro {

struct GoOptions {
  std::string name{};     // Shown in dumps, traces and fatal errors.
  size_t stack_size = 0;  // From 16 KiB to 1 GiB, or 0 for the default. Committed only as touched.
  std::source_location where = std::source_location::current();  // Shown as the creator.
};

// A callable that can be stored with its arguments, and called once with them.
template <class F, class... Args>
concept Spawnable = std::constructible_from<std::decay_t<F>, F> &&
                    (std::constructible_from<std::decay_t<Args>, Args> && ...) &&
                    std::invocable<std::decay_t<F>, std::decay_t<Args>...>;

namespace detail {

using Where = std::source_location;

template <class F, class... Args>
struct BoundCall {
  template <class... Parts>
  explicit BoundCall(std::in_place_t /*unused*/, Parts&&... given)
      : parts(std::forward<Parts>(given)...) {}

  void operator()() && {
    std::apply(
        [](F& f, Args&... args) {
          if constexpr (std::is_member_pointer_v<F>) {
            (void)std::apply(f, std::forward_as_tuple(std::move(args)...));
          } else {
            (void)std::move(f)(std::move(args)...);
          }
        },
        parts);
  }

  std::tuple<F, Args...> parts;
};

template <class F, class... Args>
void GoAt(const SpawnOptions* options, Where where, F&& f, Args&&... args) {
  Launch<BoundCall<std::decay_t<F>, std::decay_t<Args>...>>(
      options, where, std::in_place, std::forward<F>(f), std::forward<Args>(args)...);
}

// Runs `function(argument)` as a goroutine, and parks until it has ended.
void RunAndWait(void (*function)(void*), void* argument, Where where);

}  // namespace detail

// Runs f(args...) as a new goroutine, and returns without parking. `f` and `args` are copied or
// moved, as std::thread does, and destroyed on the goroutine. Writes made before Go are visible to
// it. An exception that leaves `f` is fatal.
//
// A parameter cannot follow a pack, so the overloads spell out up to four arguments in order to
// record the caller's file and line. With more, pass GoOptions to have those recorded.
template <Spawnable F>
void Go(F&& f, detail::Where where = detail::Where::current()) {
  detail::GoAt(nullptr, where, std::forward<F>(f));
}
template <class A, Spawnable<A> F>
void Go(F&& f, A&& a, detail::Where where = detail::Where::current()) {
  detail::GoAt(nullptr, where, std::forward<F>(f), std::forward<A>(a));
}
template <class A, class B, Spawnable<A, B> F>
void Go(F&& f, A&& a, B&& b, detail::Where where = detail::Where::current()) {
  detail::GoAt(nullptr, where, std::forward<F>(f), std::forward<A>(a), std::forward<B>(b));
}
template <class A, class B, class C, Spawnable<A, B, C> F>
void Go(F&& f, A&& a, B&& b, C&& c, detail::Where where = detail::Where::current()) {
  detail::GoAt(nullptr, where, std::forward<F>(f), std::forward<A>(a), std::forward<B>(b),
               std::forward<C>(c));
}
template <class A, class B, class C, class D, Spawnable<A, B, C, D> F>
void Go(F&& f, A&& a, B&& b, C&& c, D&& d, detail::Where where = detail::Where::current()) {
  detail::GoAt(nullptr, where, std::forward<F>(f), std::forward<A>(a), std::forward<B>(b),
               std::forward<C>(c), std::forward<D>(d));
}
template <class F, class... Args>
  requires(sizeof...(Args) > 4) && Spawnable<F, Args...>
void Go(F&& f, Args&&... args) {
  detail::GoAt(nullptr, detail::Where(), std::forward<F>(f), std::forward<Args>(args)...);
}

// As above, with a name or a stack size. Throws Panic if the size is out of range.
template <class F, class... Args>
  requires Spawnable<F, Args...>
void Go(const GoOptions& options, F&& f, Args&&... args) {
  const detail::SpawnOptions spawn{.name = options.name, .stack_size = options.stack_size};
  detail::GoAt(&spawn, options.where, std::forward<F>(f), std::forward<Args>(args)...);
}

// Runs f() as a goroutine and parks until it has ended. Returns its result or rethrows its
// exception. The goroutine's copy of `f` is destroyed first.
template <Spawnable F>
auto Run(F&& f, detail::Where where = detail::Where::current()) {
  using Result = std::decay_t<std::invoke_result_t<std::decay_t<F>>>;
  std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> result;
  std::exception_ptr exception;
  // The copy is on the heap, since it may be larger than a goroutine's stack.
  auto copy = std::make_unique<std::decay_t<F>>(std::forward<F>(f));
  auto call = [&] {
    try {
      if constexpr (std::is_void_v<Result>) {
        std::move (*copy)();
      } else {
        result.emplace(std::move(*copy)());
      }
    } catch (...) {
      exception = std::current_exception();
    }
    copy.reset();
  };
  detail::RunAndWait([](void* address) { (*static_cast<decltype(call)*>(address))(); }, &call,
                     where);
  if (exception) std::rethrow_exception(exception);
  if constexpr (!std::is_void_v<Result>) return Result(*std::move(result));
}

namespace detail {
Transfer Yield(Thread& thread);
}  // namespace detail

// Lets the other runnable goroutines of this P run first. On a plain thread it yields the core.
[[gnu::always_inline]] inline void Gosched() {
  detail::Entry entry;
  entry.Switch(detail::Yield(entry.thread()));
}

}  // namespace goro
