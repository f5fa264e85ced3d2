// Which sanitizer this is built with.
#pragma once

#if defined(__has_feature)
#define GORO_HAS_FEATURE(name) __has_feature(name)
#else
#define GORO_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_THREAD__) || GORO_HAS_FEATURE(thread_sanitizer)
#define GORO_TSAN 1
#else
#define GORO_TSAN 0
#endif

#if defined(__SANITIZE_ADDRESS__) || GORO_HAS_FEATURE(address_sanitizer)
#define GORO_ASAN 1
#else
#define GORO_ASAN 0
#endif

namespace goro::detail {

inline constexpr bool kThreadSanitizer = GORO_TSAN;
inline constexpr bool kAddressSanitizer = GORO_ASAN;

}  // namespace goro::detail
