// Writing without SIGPIPE, where the call has no MSG_NOSIGNAL.
#pragma once

#include <sys/types.h>

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace goro::detail {

// Makes the system call in `write`, which tries to write `size` bytes and does not park. A SIGPIPE
// that it raises is dropped. Returns its result, and leaves its errno.
ssize_t WithoutSigpipe(size_t size, absl::FunctionRef<ssize_t()> write);

}  // namespace goro::detail
