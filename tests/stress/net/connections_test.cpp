// A server under 15,000 connections, some of them slow or rude, with too few descriptors for all.
//
// The clients are a second copy of this program, since each process has its own descriptor limit.
#include "net/support/connections.hpp"

#include <sys/resource.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "goro/detail/sanitizers.hpp"
#include "net/support/certificates.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
using net::Conn;

using detail::kSanitized;
constexpr int kHeld = kSanitized ? 1'500 : 15'000;
constexpr int64_t kStreamSize = int64_t{kSanitized ? 64 : 1024} << 20;
constexpr int kQueued = 100;  // More than the server can accept until others leave.
constexpr const char* kServerVariable = "GORO_STRESS_SERVER";

bool AllowDescriptors(rlim_t count) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  return limit.rlim_max >= count && setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

void Exchange(const Conn& conn, const std::string& message) {
  EXPECT_OK(conn.Write(message));
  std::string echo(message.size(), '\0');
  EXPECT_OK(net::ReadFull(conn, echo));
  EXPECT_EQ(echo, message);
}

// Sends more than the buffers hold, and reads it back in sips.
void ReadSlowly(const Conn& conn, unsigned seed) {
  const std::string data = Pattern(400'000, seed);
  WaitGroup writer;
  writer.Go([&] {
    EXPECT_OK(conn.Write(data));
    EXPECT_OK(conn.CloseWrite());
  });
  std::string echo;
  for (std::string sip; !(sip = ReadSome(conn)).empty(); Sleep(20ms)) echo += sip;
  EXPECT_TRUE(echo == data);
  writer.Wait();
}

void Misbehave(const Conn& conn, unsigned seed) {
  std::minstd_rand random(seed + 1);
  random.discard(2);
  if (random() % 100 == 0) return ReadSlowly(conn, seed);
  for (int i = 0; i < 3; ++i) Exchange(conn, Pattern(1 + (random() % 3000), random()));
  if (random() % 5 == 0) {
    EXPECT_OK(conn.Write("never read back"));
    EXPECT_OK(conn.SetLinger(0));
  }
}

// Run by the test below.
TEST(Clients, DISABLED_HoldAndMisbehave) {
  const char* address = std::getenv(kServerVariable);  // NOLINT(concurrency-mt-unsafe)
  ASSERT_NE(address, nullptr);
  ASSERT_TRUE(AllowDescriptors(kHeld + kQueued + 100));
  const auto seed = static_cast<unsigned>(Seed());
  const Chan<> go;
  WaitGroup clients;
  for (int i = 0; i < kHeld + kQueued; ++i) {
    const Conn conn = Must(net::Dial("tcp", address));
    if (i < kHeld) Exchange(conn, "hello");
    clients.Go([=] {
      go.Recv();
      Misbehave(conn, seed + i);
    });
  }
  go.Close();
  clients.Wait();
}

GORO_SUITE(NetStressTest);

TEST_P(NetStressTest, ServesEveryByteOfEveryConnectionAndLeaksNothing) {
  if (!AllowDescriptors(kHeld + kQueued + 100)) GTEST_SKIP() << "too few descriptors allowed";
  const net::Listener listener = Must(net::Listen("tcp", "127.0.0.1:0", {.backlog = 2 * kQueued}));
  const int descriptors = OpenDescriptors();
  const std::string command = std::string(kServerVariable) + "=" + listener.Addr().String() + " " +
                              std::filesystem::read_symlink("/proc/self/exe").string() +
                              " --gtest_also_run_disabled_tests --gtest_filter=Clients.*";
  FILE* clients = popen(command.c_str(), "we");
  ASSERT_NE(clients, nullptr);

  std::atomic<int> open = 0;
  int most_open = 0;
  int accepted = 0;
  testing::internal::CaptureStderr();
  {
    // pclose frees one more.
    const DescriptorLimit limit(kHeld - 1);
    WaitGroup server;
    server.Go([&] {
      for (absl::StatusOr<Conn> conn; (conn = listener.Accept()).ok(); conn = Conn()) {
        ++accepted;
        most_open = std::max(most_open, ++open);
        server.Go([&open, conn = *conn] {
          EXPECT_OK(conn.SetWriteBuffer(32 << 10));
          std::array<char, 1024> buffer{};
          while (conn.SetReadDeadline(Now() + 24h).ok()) {
            const size_t count = conn.Read(buffer).value_or(0);
            if (count == 0 || !conn.Write({buffer.data(), count}).ok()) break;
          }
          --open;
        });
      }
    });
    EXPECT_EQ(pclose(clients), 0);
    EXPECT_OK(listener.Close());
    server.Wait();
  }
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("too many open files"));
  EXPECT_EQ(accepted, kHeld + kQueued);
  EXPECT_GE(most_open, kHeld);
  EXPECT_LE(OpenDescriptors(), descriptors - 1);
}

int64_t PeakKilobytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// It is first among the suites, before the connections above have raised the peak.
TEST(NetStreamTest, AGibibyteCrossesTlsAndAProxyInConstantMemory) {
  const Ends near = TcpEnds();
  const Ends far = TcpEnds();
  const Ends ends = Secure({.client = near.client, .server = far.server});
  const std::string block = Pattern(size_t{1} << 20);
  const int64_t before = PeakKilobytes();
  WaitGroup group;
  group.Go([&] { EXPECT_GT(Must(net::Copy(far.client, near.server)), kStreamSize); });
  group.Go([&] { EXPECT_GT(Must(net::Copy(near.server, far.client)), 0); });
  group.Go([&] {
    for (int64_t sent = 0; sent < kStreamSize; sent += std::ssize(block)) {
      EXPECT_OK(ends.client.Write(block));
    }
    EXPECT_OK(ends.client.CloseWrite());
  });
  std::string received(block.size(), '\0');
  int64_t total = 0;
  for (; net::ReadFull(ends.server, received).ok(); total += std::ssize(block)) {
    EXPECT_TRUE(received == block);
  }
  EXPECT_EQ(total, kStreamSize);
  EXPECT_OK(ends.server.Close());
  group.Wait();
  if (!kSanitized) {
    EXPECT_LT(PeakKilobytes() - before, 16 << 10);
  }
}

}  // namespace
}  // namespace goro::test
