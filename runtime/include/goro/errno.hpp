// Makes `errno` right in a function that parks.
//
// libc declares the function behind errno `const`, so a compiler may keep its result across a call
// after which the goroutine is on another thread. This errno is looked up anew at each use.
#pragma once

#include <cerrno>

namespace goro::detail {

int* ErrnoAddress() noexcept;

}  // namespace goro::detail

#undef errno
#define errno (*::goro::detail::ErrnoAddress())
