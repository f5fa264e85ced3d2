// Ending the process with an explanation.
#pragma once

#include <string_view>

namespace goro::detail {

// Has SIGQUIT print a dump and end the process, unless the program has its own use for it; and
// keeps exit from overtaking a fatal error.
void InitFatalErrors();

// Reports the exception that is being handled, which has left the running goroutine.
[[noreturn]] void FatalException();

// As Fatal, for a service thread that has found a fault in others. Its own stack is not shown.
[[noreturn]] void FatalElsewhere(std::string_view message);

}  // namespace goro::detail
