// Turns what the runtime says of a bubble into a Failure.
#include "goro/synctest.hpp"

#include <optional>
#include <string>

#include "goro/detail/synctest.hpp"

namespace goro {

synctest::Failure::Failure(uint64_t seed, std::string_view report)
    : std::runtime_error("synctest failed with seed " + std::to_string(seed) + ": " +
                         std::string(report)),
      seed_(seed) {}

void synctest::Wait() { detail::WaitInBubble(); }

void detail::RunInBubble(uint64_t seed, std::function<void()> function,
                         std::source_location where) {
  const auto call = [](void* address) { (*static_cast<std::function<void()>*>(address))(); };
  if (const std::optional<std::string> report = RunBubble(seed, call, &function, where)) {
    throw synctest::Failure(seed, *report);
  }
}

}  // namespace goro
