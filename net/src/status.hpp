// Building the failures that goro/net/errors.hpp describes.
#pragma once

#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "goro/net/addr.hpp"

namespace goro::detail {

// Failures of our own, which travel in the same int as an errno.
inline constexpr int kClosedError = -1;
inline constexpr int kDeadlineError = -2;

// "CALL: connection refused" for an errno, and Go's words for the two above.
absl::Status SystemError(std::string_view call, int error);

// `cause` with "PREFIX: " before its message. Its code and its errno stay.
absl::Status Prefixed(std::string_view prefix, const absl::Status& cause);

// "read tcp LOCAL->REMOTE: CAUSE". Either address may be missing.
absl::Status OperationError(std::string_view operation, std::string_view network,
                            const net::Addr& local, const net::Addr& remote,
                            const absl::Status& cause);

// What an operation reports when its context has ended with `context_error`.
absl::Status ContextError(const absl::Status& context_error);

// Older versions of abseil have a string_view of their own.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

}  // namespace goro::detail
