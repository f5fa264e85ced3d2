// Very large bodies and very many connections.
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "http/http_fixture.hpp"

namespace goro::http::test {
namespace {

class HttpScaleTest : public goro::test::RuntimeTest {};
INSTANTIATE_TEST_SUITE_P(Procs, HttpScaleTest, testing::Values(1, 2, 8),
                         testing::PrintToStringParamName());

int64_t ResidentBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

int64_t OpenDescriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST_P(HttpScaleTest, EchoesAGibibyteInConstantMemory) {
  constexpr uint64_t kSize = uint64_t{1} << 30;
  const std::string cycle = Noise(1'000'003);
  const auto at = [&](uint64_t position) {
    return std::string_view(cycle).substr(position % cycle.size()).substr(0, kSize - position);
  };
  const TestServer server([](W w, R r) {
    if (const auto length = r.Body().Remaining()) {
      w.Header().Set("Content-Length", std::to_string(*length));
    }
    Echo(w, r);
  });
  for (const std::optional<uint64_t> length : {std::optional(kSize), {}}) {
    const int64_t before = ResidentBytes();
    int64_t peak = before;
    uint64_t sent = 0;
    const auto produce = [&](std::span<char> buffer) {
      const size_t size = at(sent).copy(buffer.data(), buffer.size());
      sent += size;
      return size;
    };
    const Response response =
        Must(Client().Post(server.Url(), "a/b", Body::FromFunction(produce, length)));
    EXPECT_EQ(response.Body().Remaining(), length);
    std::string buffer(size_t{64} << 10, '\0');
    for (uint64_t received = 0; received < kSize;) {
      const std::string_view expected = at(received).substr(0, buffer.size());
      ASSERT_TRUE(net::ReadFull(response.Body(), std::span(buffer).first(expected.size())).ok());
      ASSERT_TRUE(buffer.starts_with(expected)) << "at " << received;
      if (received % cycle.size() == 0) peak = std::max(peak, ResidentBytes());
      received += expected.size();
    }
    EXPECT_EQ(Must(response.Body().ReadAll()), "");
    EXPECT_LT(peak - before, int64_t{16} << 20);
  }
}

TEST_P(HttpScaleTest, HoldsThousandsOfConnectionsAndLeaksNone) {
  rlimit files{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &files), 0);
  files.rlim_cur = files.rlim_max;
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &files), 0);
  const size_t count = std::min<size_t>(15'000, (files.rlim_max - 100) / 2);
  const TestServer server([](W w, R r) {
    w.Write(r.Path() + ";");
    if (r.Path() == "/wait" && w.Flush().ok()) r.Context().Done().Recv();
  });
  const auto ask = [](Peer& peer, const std::string& path) {
    const std::string reply =
        peer.Send("GET " + path + " HTTP/1.1\r\nHost: h\r\n\r\n").Until(path + ";");
    EXPECT_TRUE(reply.ends_with(path + ";")) << reply;
  };
  const int64_t descriptors = OpenDescriptors();
  goro::Run([&] {
    std::vector<Peer> peers;
    for (size_t i = 0; i < count; ++i) ask(peers.emplace_back(server), "/" + std::to_string(i));
    for (size_t i = 0; i < count; ++i) {
      ask(peers[i], i % 2 == 0 ? "/wait" : "/again");
      // Two in three leave with a reset.
      ASSERT_TRUE(peers[i].conn().SetLinger(i % 3 == 0 ? -1 : 0).ok());
    }
  });
  goro::test::WaitUntil([&] { return OpenDescriptors() <= descriptors; });
}

}  // namespace
}  // namespace goro::http::test
