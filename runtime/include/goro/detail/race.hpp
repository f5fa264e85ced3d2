// What ThreadSanitizer is told about ordering. Without it, all of this compiles to nothing.
//
// It sees nothing that happens inside the runtime: no access, no lock and no atomic. Otherwise the
// scheduler's own locks would order every two goroutines that met on a P, and hide their races. The
// edges that users may rely on are then stated by hand: a start, a wake, and each primitive's.
#pragma once

#include "goro/detail/sanitizers.hpp"

namespace goro::detail {

struct Goroutine;

namespace race {

#if GORO_TSAN

// They nest. Entering and leaving the runtime call them.
void Hide();
void Unhide();

// What the caller did before Release is ordered before what follows a later Acquire of `address`.
// Call these inside the runtime, and release before unlocking. Under a further Hide, as in the
// scheduler loop and in an alarm's callback, they do nothing.
void Release(const void* address);
void Acquire(const void* address);

// Release for a goroutine that is about to be made runnable, and Acquire once it runs.
void Waking(Goroutine& goroutine);
void Resumed(Goroutine& goroutine);

// Has `goroutine` also acquire `address` when it next runs.
void AcquireOnResume(Goroutine& goroutine, const void* address);

#else

inline void Hide() {}
inline void Unhide() {}
inline void Release(const void* /*address*/) {}
inline void Acquire(const void* /*address*/) {}
inline void Waking(Goroutine& /*goroutine*/) {}
inline void Resumed(Goroutine& /*goroutine*/) {}
inline void AcquireOnResume(Goroutine& /*goroutine*/, const void* /*address*/) {}

#endif

// Hides a scope.
class Hidden {
 public:
  Hidden() { Hide(); }
  Hidden(const Hidden&) = delete;
  Hidden& operator=(const Hidden&) = delete;
  ~Hidden() { Unhide(); }
};

}  // namespace race
}  // namespace goro::detail
