// Starting a goroutine, below the templates of go.hpp.
#pragma once

#include <cstddef>
#include <memory>
#include <source_location>
#include <string_view>
#include <type_traits>
#include <utility>

#include "goro/detail/park.hpp"

namespace goro::detail {

// Runs the closure at the given address, and destroys it.
using GoroutineBody = void (*)(void* closure);

// A closure up to this size lives in the goroutine's record.
inline constexpr size_t kInlineClosureSize = 96;

struct SpawnOptions {
  std::string_view name;
  size_t stack_size = 0;  // 0 for the default.
  bool internal = false;  // Ours: not counted by NumGoroutine.
};

// The closure storage of a new record. Pass it to exactly one of the two calls below.
void* ReserveGoroutine();
void AbandonGoroutine(void* storage);
// `options` may be null.
void StartGoroutine(void* storage, GoroutineBody body, std::source_location where,
                    const SpawnOptions* options);

// Throws Panic if `options` are out of range.
void CheckSpawnOptions(const SpawnOptions& options);

// From inside the runtime, as in an alarm's callback: starts `function(argument)` as a goroutine,
// once `woken` is woken. To ThreadSanitizer it follows any race::Release of `argument`.
void Spawn(Thread& thread, void (*function)(void*), void* argument, std::source_location where,
           bool internal, WakeList& woken);

// Builds a Closure from `parts`, and starts a goroutine that calls it and destroys it.
template <class Closure, class... Parts>
void Launch(const SpawnOptions* options, std::source_location where, Parts&&... parts) {
  if constexpr (sizeof(Closure) <= kInlineClosureSize &&
                alignof(Closure) <= alignof(std::max_align_t)) {
    if (options != nullptr) CheckSpawnOptions(*options);
    void* storage = ReserveGoroutine();
    try {
      ::new (storage) Closure(std::forward<Parts>(parts)...);
    } catch (...) {
      AbandonGoroutine(storage);
      throw;
    }
    const GoroutineBody body = [](void* address) {
      auto* closure = static_cast<Closure*>(address);
      std::move (*closure)();
      closure->~Closure();
    };
    StartGoroutine(storage, body, where, options);
  } else {
    auto boxed = [box = std::make_unique<Closure>(std::forward<Parts>(parts)...)] {
      std::move (*box)();
    };
    Launch<decltype(boxed)>(options, where, std::move(boxed));
  }
}

}  // namespace goro::detail
