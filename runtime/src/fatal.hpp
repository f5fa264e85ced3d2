// Ending the process with an explanation.
#pragma once

#include <array>

#include "goroutine.hpp"

namespace goro::detail {

// `goroutine 7 "name"`, with the name's quotes and control characters escaped. It ends in a NUL.
std::array<char, 432> Label(const Goroutine& goroutine);

// Reports the exception that is being handled, which has left the running goroutine.
[[noreturn]] void FatalException();

}  // namespace goro::detail
