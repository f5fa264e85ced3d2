// What goro throws where Go panics.
#pragma once

#include <stdexcept>
#include <string_view>

namespace goro {

// Carries Go's message, such as "send on closed channel".
class Panic : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

namespace detail {

// Throwing allocates, so call this outside the runtime (see Entry).
[[noreturn]] void ThrowPanic(const char* message);

// Prints "fatal error: MESSAGE" and a goroutine dump to stderr, and ends the process with status 2.
[[noreturn]] void Fatal(std::string_view message);

}  // namespace detail
}  // namespace goro
