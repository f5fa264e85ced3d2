// The few things about stack frames that only assembly can say.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <cstdint>

namespace goro::detail {

// Enough to start unwinding from. `pc` is a return address.
struct Registers {
  uintptr_t pc = 0;
  uintptr_t sp = 0;
  uintptr_t fp = 0;
};

// Where jump_fcontext leaves those, in bytes from the context that it returns.
#if defined(__x86_64__)
inline constexpr Registers kSavedAt{.pc = 0x40, .sp = 0x48, .fp = 0x38};
#elif defined(__aarch64__)
inline constexpr Registers kSavedAt{.pc = 0xa0, .sp = 0xb0, .fp = 0x90};
#else
#error "goro supports x86-64 and AArch64"
#endif

extern "C" {

// Describes the caller's frame. That can be unwound for as long as the caller has not returned.
void goro_capture_registers(Registers* registers) noexcept;

// Calls `function(argument)` on the stack that ends at `top`, or on this one if that is null.
// Unwinders then see the frame of `caller` as the one that made the call.
void goro_call_from(void (*function)(void*), void* argument, void* top,
                    const Registers* caller) noexcept;

// The outermost frame of every goroutine stack, at which backtraces end. It calls
// RunGoroutines. An exception that finds no handler before it goes to FatalException, with
// nothing unwound.
void goro_goroutine_entry(boost::context::detail::transfer_t from);
}

// Calls `f`, which must not throw or park, on the stack that ends at `top`.
template <class F>
void CallOnStack(void* top, F f) {
  Registers here;
  goro_capture_registers(&here);
  goro_call_from([](void* address) { (*static_cast<F*>(address))(); }, &f, top, &here);
}

}  // namespace goro::detail
