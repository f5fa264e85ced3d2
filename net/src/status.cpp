// Turns the system's error numbers into Status values, and back.
#include "status.hpp"

#include <cerrno>
#include <string>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "goro/net/errors.hpp"

namespace goro::detail {
namespace {

constexpr const char* kErrnoPayload = "goro/errno";

absl::StatusCode CodeOf(int error) {
  switch (error) {
    case EPIPE:
    case ESHUTDOWN:
    case ENOTCONN:
      return absl::StatusCode::kUnavailable;
    case EADDRINUSE:
      return absl::StatusCode::kAlreadyExists;
    case EADDRNOTAVAIL:
      return absl::StatusCode::kInvalidArgument;
    case EMSGSIZE:
      return absl::StatusCode::kResourceExhausted;
    default:
      return absl::ErrnoToStatusCode(error);
  }
}

}  // namespace

absl::Status SystemError(std::string_view call, int error) {
  if (error == kClosedError) return absl::CancelledError("use of closed network connection");
  if (error == kDeadlineError) return absl::DeadlineExceededError("i/o timeout");
  std::string text = std::generic_category().message(error);
  text[0] = absl::ascii_tolower(text[0]);
  // From connect it means that the local ports are used up, and not that an address is wrong.
  const bool no_ports = error == EADDRNOTAVAIL && call == "connect";
  absl::Status status(no_ports ? absl::StatusCode::kUnavailable : CodeOf(error),
                      absl::StrCat(ToAbsl(call), ": ", text));
  // Clang 18 and GCC name Cord's constructor from a string differently, so it may not link.
  status.SetPayload(kErrnoPayload, absl::Cord(absl::AlphaNum(error).Piece()));
  return status;
}

absl::Status Prefixed(std::string_view prefix, const absl::Status& cause) {
  absl::Status status(cause.code(), absl::StrCat(ToAbsl(prefix), ": ", cause.message()));
  cause.ForEachPayload(
      [&](absl::string_view key, const absl::Cord& value) { status.SetPayload(key, value); });
  return status;
}

absl::Status OperationError(std::string_view operation, std::string_view network,
                            const net::Addr& local, const net::Addr& remote,
                            const absl::Status& cause) {
  std::string prefix = absl::StrCat(ToAbsl(operation), " ", ToAbsl(network));
  if (local) absl::StrAppend(&prefix, " ", local.String());
  if (remote) absl::StrAppend(&prefix, local ? "->" : " ", remote.String());
  return Prefixed(prefix, cause);
}

absl::Status ContextError(const absl::Status& context_error) {
  return absl::IsDeadlineExceeded(context_error) ? SystemError({}, kDeadlineError)
                                                 : absl::CancelledError("operation was canceled");
}

}  // namespace goro::detail

int goro::net::Errno(const absl::Status& status) {
  const auto payload = status.GetPayload(goro::detail::kErrnoPayload);
  int error = 0;
  return payload && absl::SimpleAtoi(std::string(*payload), &error) ? error : 0;
}
