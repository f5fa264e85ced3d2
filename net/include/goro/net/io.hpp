// Algorithms over anything that can be read.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "goro/net/buffered.hpp"
#include "goro/net/conn.hpp"

namespace goro::net {

// Has a Read like Conn's, as BufReader and an HTTP body do.
template <class T>
concept Reader = requires(T& reader, std::span<char> buffer) {
  { reader.Read(buffer) } -> std::same_as<absl::StatusOr<size_t>>;
};

}  // namespace goro::net

namespace goro::detail {

using ReadFunction = absl::FunctionRef<absl::StatusOr<size_t>(std::span<char>)>;

absl::Status EndOfStream(bool unexpected);
absl::Status CopyByReading(const net::Conn& to, ReadFunction read, int64_t& copied);
absl::Status CopyConn(const net::Conn& to, const net::Conn& from, int64_t& copied);
absl::Status CopyBuffered(const net::Conn& to, net::BufReader& from, int64_t& copied);

}  // namespace goro::detail

namespace goro::net {

// Fills `buffer`. If the stream ends first it fails with kOutOfRange: "EOF" if nothing was read,
// and otherwise "unexpected EOF". `read` receives how much was stored, on failure too.
template <Reader R>
absl::Status ReadFull(R&& reader, std::span<char> buffer, size_t* read = nullptr) {
  size_t ignored = 0;
  size_t& total = read != nullptr ? *read : ignored;
  for (total = 0; total < buffer.size();) {
    const absl::StatusOr<size_t> count = reader.Read(buffer.subspan(total));
    if (!count.ok()) return count.status();
    if (*count == 0) return goro::detail::EndOfStream(total > 0);
    total += *count;
  }
  return absl::OkStatus();
}

// Writes to `to` all that `from` gives until its end, and returns how much that was. It closes
// neither. Between stream sockets the bytes stay in the kernel. `copied` receives how much was
// written, on failure too.
template <Reader R>
absl::StatusOr<int64_t> Copy(const Conn& to, R&& from, int64_t* copied = nullptr) {
  int64_t ignored = 0;
  int64_t& total = copied != nullptr ? *copied : ignored;
  total = 0;
  absl::Status status;
  if constexpr (std::same_as<std::remove_cvref_t<R>, Conn>) {
    status = goro::detail::CopyConn(to, from, total);
  } else if constexpr (std::same_as<std::remove_cvref_t<R>, BufReader>) {
    status = goro::detail::CopyBuffered(to, from, total);
  } else {
    const auto read = [&](std::span<char> buffer) { return from.Read(buffer); };
    status = goro::detail::CopyByReading(to, read, total);
  }
  if (!status.ok()) return status;
  return total;
}

}  // namespace goro::net
