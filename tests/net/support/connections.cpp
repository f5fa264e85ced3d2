// What the tests of connections share.
#include "connections.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace goro::test {
namespace {

rlim_t SetDescriptorLimit(rlim_t count) {
  rlimit limit{};
  EXPECT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlim_t before = std::exchange(limit.rlim_cur, count);
  EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
  return before;
}

// The limit is on a descriptor's number, and there may be gaps among those in use.
rlim_t LimitThatLeaves(int spare) {
  int fd = 0;
  while (fcntl(fd, F_GETFD) >= 0 || spare-- > 0) ++fd;
  return fd;
}

}  // namespace

testing::AssertionResult IsError(const absl::Status& status, absl::StatusCode code,
                                 const std::string& text) {
  if (status.code() == code && status.message().find(text) != absl::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it is " << status;
}

Ends Connected(const net::Listener& listener, const std::string& network) {
  const net::Conn client = Must(net::Dial(network, listener.Addr().String()));
  return {.client = client, .server = Must(listener.Accept())};
}

Ends TcpEnds() { return Connected(Must(net::Listen("tcp", "127.0.0.1:0"))); }

std::string Pattern(size_t size, unsigned seed) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) {
    seed = (seed * 1664525U) + 1013904223U;
    byte = static_cast<char>(seed >> 24);
  }
  return bytes;
}

std::string ReadSome(const net::Conn& conn) {
  std::array<char, 20'000> buffer;
  return {buffer.data(), Must(conn.Read(buffer))};
}

std::string ReadToEnd(const net::Conn& conn) {
  std::string all;
  for (std::string more; !(more = ReadSome(conn)).empty();) all += more;
  return all;
}

absl::Status WriteUntilFailure(const net::Conn& conn) {
  const std::string block(size_t{1} << 16, 'x');
  absl::Status status;
  while (status.ok()) status = conn.Write(block);
  return status;
}

int OpenDescriptors() {
  const std::filesystem::directory_iterator entries("/proc/self/fd");
  return static_cast<int>(std::distance(begin(entries), end(entries)));
}

DescriptorLimit::DescriptorLimit(int spare) : before_(SetDescriptorLimit(LimitThatLeaves(spare))) {}
DescriptorLimit::~DescriptorLimit() { SetDescriptorLimit(before_); }

const std::string& ScratchFolder() {
  static const struct Folder {
    Folder() { EXPECT_NE(mkdtemp(path.data()), nullptr); }
    ~Folder() { std::filesystem::remove_all(path); }
    std::string path = "/tmp/goro-test-XXXXXX";  // Short, for the sake of Unix sockets.
  } folder;
  return folder.path;
}

std::string Output(const std::string& command) {
  FILE* pipe = popen(("(" + command + ") 2>&1 </dev/null").c_str(), "re");
  if (pipe == nullptr) throw std::runtime_error("cannot run " + command);
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  pclose(pipe);
  return output;
}

}  // namespace goro::test
