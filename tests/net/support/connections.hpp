// What the tests of connections share.
#pragma once

#include <gmock/gmock.h>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>

#include "goro/goro.hpp"
#include "goro/net.hpp"
#include "support/runtime_test.hpp"

#define EXPECT_OK(status) EXPECT_EQ(goro::test::StatusOf(status), absl::OkStatus())
// `status` has the code absl::StatusCode::`name`, and `text` in its message.
#define EXPECT_ERROR(status, name, text) \
  EXPECT_TRUE(goro::test::IsError(goro::test::StatusOf(status), absl::StatusCode::name, text))

namespace goro::test {

inline absl::Status StatusOf(absl::Status status) { return status; }
template <class T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

testing::AssertionResult IsError(const absl::Status& status, absl::StatusCode code,
                                 const std::string& text);

template <class T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

struct Ends {
  net::Conn client;
  net::Conn server;
};

Ends Connected(const net::Listener& listener, const std::string& network = "tcp");
Ends TcpEnds();

// `size` bytes in which a shift, a gap or a repeat shows.
std::string Pattern(size_t size, unsigned seed = 0);

// What one Read gives, and what all give until the end. Both throw on failure.
std::string ReadSome(const net::Conn& conn);
std::string ReadToEnd(const net::Conn& conn);

// Writes to `conn`, whose peer does not read, until a Write fails.
absl::Status WriteUntilFailure(const net::Conn& conn);

// How many descriptors the process has open.
int OpenDescriptors();

// Leaves the process only `spare` more descriptors, for a scope.
class DescriptorLimit {
 public:
  explicit DescriptorLimit(int spare);
  DescriptorLimit(const DescriptorLimit&) = delete;
  DescriptorLimit& operator=(const DescriptorLimit&) = delete;
  ~DescriptorLimit();

 private:
  size_t before_;
};

// A folder that is removed when the process ends.
const std::string& ScratchFolder();

// What a shell command prints to stdout and stderr.
std::string Output(const std::string& command);

}  // namespace goro::test
