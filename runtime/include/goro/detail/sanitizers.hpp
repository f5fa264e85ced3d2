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

// Part of the name of a function that every program links. So a program and a library that were
// built with different sanitizers do not link, and the linker's error says what is wanted.
#if GORO_TSAN
#define GORO_SANITIZER_TAG [[gnu::abi_tag("needs_goro_built_with_fsanitize_thread")]]
#elif GORO_ASAN
#define GORO_SANITIZER_TAG [[gnu::abi_tag("needs_goro_built_with_fsanitize_address")]]
#else
#define GORO_SANITIZER_TAG [[gnu::abi_tag("needs_goro_built_without_fsanitize")]]
#endif

namespace goro::detail {

inline constexpr bool kThreadSanitizer = GORO_TSAN;
inline constexpr bool kAddressSanitizer = GORO_ASAN;
inline constexpr bool kSanitized = kThreadSanitizer || kAddressSanitizer;

}  // namespace goro::detail
