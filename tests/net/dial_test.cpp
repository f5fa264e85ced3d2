// Addresses, names and dialling. No test asks a name server: they bring a resolver of their own.
#include <atomic>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "net/support/connections.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
using Hosts = std::vector<std::string>;
using net::Conn;
using net::Listener;

class FakeResolver {
 public:
  explicit FakeResolver(net::Resolver resolver) { net::SetResolver(std::move(resolver)); }
  explicit FakeResolver(const Hosts& hosts)
      : FakeResolver([hosts](const std::string&) { return hosts; }) {}
  FakeResolver(const FakeResolver&) = delete;
  FakeResolver& operator=(const FakeResolver&) = delete;
  ~FakeResolver() { net::SetResolver(nullptr); }
};

// A listener whose queue is full, so that the kernel ignores whoever else connects.
struct FullListener {
  explicit FullListener(const std::string& network, const std::string& address)
      : listener(Must(net::Listen(network, address, {.backlog = 1}))) {
    for (Conn& conn : queued) conn = Must(net::Dial(network, listener.Addr().String()));
  }
  Listener listener;
  std::array<Conn, 2> queued;
};

TEST(AddrTest, ReadsAndPrintsGosForms) {
  const FakeResolver resolver(Hosts{"::1", "127.0.0.5"});
  const std::vector<std::array<std::string, 3>> cases = {
      {"tcp", "127.0.0.1:80", "127.0.0.1:80"},
      {" TCP ", " 127.0.0.1:80\n", "127.0.0.1:80"},
      {"tcp", "[0:0::1]:HTTPS", "[::1]:443"},
      {"tcp", "[::ffff:10.0.0.1]:1", "10.0.0.1:1"},
      {"udp", "[fe80::1%lo]:53", "[fe80::1%lo]:53"},
      {"tcp", "name.test:", "127.0.0.5:0"},
      {"tcp6", "name.test:7", "[::1]:7"},
      {"unix", "/run/A b.sock", "/run/A b.sock"},
  };
  std::unordered_set<net::Addr> distinct;
  for (const auto& [network, address, printed] : cases) {
    const net::Addr addr = Must(net::ResolveAddr(network, address));
    EXPECT_EQ(addr.String(), printed);
    distinct.insert(addr);
  }
  EXPECT_EQ(distinct.size(), cases.size() - 1);
  const net::Addr addr = Must(net::ResolveAddr("tcp", "[::1]:65535"));
  EXPECT_EQ(addr.Host(), "::1");
  EXPECT_EQ(addr.Port(), 65535);
  EXPECT_FALSE(net::Addr());
}

TEST(AddrTest, SaysWhatIsWrong) {
  const FakeResolver resolver(Hosts{});
  const std::vector<std::array<std::string, 3>> cases = {
      {"sctp", ":1", "unknown network sctp"},
      {"tcp", "localhost", "address localhost: missing port in address"},
      {"tcp", "[::1]", "missing port in address"},
      {"tcp", "::1:80", "too many colons in address"},
      {"tcp", "[::1:80", "missing ']' in address"},
      {"tcp", "a]:80", "unexpected bracket"},
      {"tcp", "127.0.0.1:65536", "address 65536: invalid port"},
      {"tcp", "127.0.0.1:-1", "invalid port"},
      {"tcp", "127.0.0.1:no\nsuch", "address no\\nsuch: unknown port"},
      {"tcp4", "[::1]:80", "no suitable address found"},
      {"unix", "", "missing address"},
      {"unix", std::string(108, 'x'), "at most 107 bytes"},
      {"unix", std::string("a\0b", 3), "NUL"},
  };
  for (const auto& [network, address, why] : cases) {
    EXPECT_ERROR(net::Dial(network, address), kInvalidArgument, why);
    EXPECT_ERROR(net::Listen(network, address), kInvalidArgument, why);
  }
  EXPECT_ERROR(net::Dial("tcp", ""), kInvalidArgument, "dial tcp: missing address");
  EXPECT_ERROR(net::Listen("udp", ":0"), kInvalidArgument, "needs ListenPacket");
  EXPECT_ERROR(net::ListenPacket("tcp", ":0"), kInvalidArgument, "needs Listen");
}

GORO_SUITE(DialTest);

TEST_P(DialTest, ARefusalIsDescribedAsInGo) {
  const std::string address = Must(net::Listen("tcp", "127.0.0.1:0")).Addr().String();
  const absl::Status status = net::Dial("tcp", address).status();
  EXPECT_EQ(status.message(), "dial tcp " + address + ": connect: connection refused");
  EXPECT_EQ(status.code(), absl::StatusCode::kUnavailable);
  EXPECT_EQ(net::Errno(status), ECONNREFUSED);
}

TEST_P(DialTest, ASocketThatReachesItselfHasNotConnected) {
  const std::string address = Must(net::Listen("tcp", "127.0.0.1:0")).Addr().String();
  EXPECT_ERROR(net::DialContext(Background(), "tcp", address, {.local_address = address}),
               kUnavailable, "connection refused");
}

TEST_P(DialTest, BindsAndControlsBeforeConnecting) {
  const Listener listener = Must(net::Listen("tcp", "127.0.0.1:0"));
  const auto dial = [&](const net::DialOptions& options) {
    return net::DialContext(Background(), "tcp", listener.Addr().String(), options);
  };
  EXPECT_EQ(Must(dial({.local_address = "127.0.0.7:0"})).LocalAddr().Host(), "127.0.0.7");
  EXPECT_ERROR(dial({.control = [](int) { return absl::AbortedError("veto"); }}), kAborted, "veto");
}

TEST_P(DialTest, GivesUpWithItsContextAndLeavesNothingOpen) {
  for (const FullListener& full :
       {FullListener("tcp", "127.0.0.1:0"), FullListener("unix", "@" + ScratchFolder())}) {
    const std::string address = full.listener.Addr().String();
    const std::string network = address.starts_with('@') ? "unix" : "tcp";
    const int descriptors = OpenDescriptors();
    EXPECT_ERROR(net::DialTimeout(network, address, 5ms), kDeadlineExceeded,
                 "dial " + network + " " + address + ": i/o timeout");
    const CancelContext scope = WithCancel(Background());
    WaitGroup group;
    group.Go([&] {
      EXPECT_ERROR(net::DialContext(scope.ctx, network, address), kCancelled, "was canceled");
    });
    WaitUntilOthersParked();
    scope.cancel();
    group.Wait();
    EXPECT_ERROR(net::DialContext(scope.ctx, network, address), kCancelled, "was canceled");
    EXPECT_LE(OpenDescriptors(), descriptors);
  }
}

TEST_P(DialTest, WaitsForRoomAtAUnixListenerAndThenOutlivesItsContext) {
  const FullListener full("unix", "@" + ScratchFolder());
  const CancelContext scope = WithCancel(Background());
  WaitGroup group;
  group.Go([&] {
    const Conn conn = Must(net::DialContext(scope.ctx, "unix", full.listener.Addr().String()));
    scope.cancel();
    WaitUntilOthersParked();
    EXPECT_OK(conn.Write("in"));
  });
  WaitUntilOthersParked();
  for (size_t i = 0; i < full.queued.size(); ++i) EXPECT_OK(full.listener.Accept());
  EXPECT_EQ(ReadSome(Must(full.listener.Accept())), "in");
  group.Wait();
}

// The kernel sends its second SYN after a second, so this runs at one number of Ps only.
TEST(SlowDialTest, ReportsHowADelayedHandshakeEnds) {
  const FullListener accepts("tcp", "127.0.0.1:0");
  const FullListener closes("tcp", "127.0.0.1:0");
  WaitGroup group;
  group.Go([&] { EXPECT_OK(Must(net::Dial("tcp", accepts.listener.Addr().String())).Write("x")); });
  group.Go([&] {
    EXPECT_ERROR(net::Dial("tcp", closes.listener.Addr().String()), kUnavailable, "refused");
  });
  WaitUntilOthersParked();
  EXPECT_OK(accepts.listener.Accept());
  EXPECT_OK(closes.listener.Close());
  group.Wait();
}

TEST_P(DialTest, TriesEachAddressPastRefusalsAndSilence) {
  const FullListener silent("tcp", "127.0.0.3:0");
  const std::string port = ":" + std::to_string(silent.listener.Addr().Port());
  const Listener listener = Must(net::Listen("tcp", "127.0.0.4" + port));
  const int descriptors = OpenDescriptors();
  {
    const FakeResolver resolver(Hosts{"127.0.0.2", "127.0.0.3", "127.0.0.4"});
    EXPECT_EQ(Must(net::Dial("tcp", "many.test" + port)).RemoteAddr(), listener.Addr());
  }
  {
    const FakeResolver resolver(Hosts{"127.0.0.2", "127.0.0.5"});
    EXPECT_ERROR(net::Dial("tcp", "many.test" + port), kUnavailable, "127.0.0.2" + port);
  }
  const FakeResolver resolver(Hosts{"127.0.0.2", "127.0.0.3", "127.0.0.5"});
  EXPECT_ERROR(net::DialTimeout("tcp", "many.test" + port, 20ms), kDeadlineExceeded, "timeout");
  EXPECT_LE(OpenDescriptors(), descriptors);
}

TEST_P(DialTest, TheSystemKnowsLocalhost) {
  EXPECT_THAT(Must(net::LookupHost(Background(), "LocalHost")), testing::Contains("127.0.0.1"));
  const Listener listener = Must(net::Listen("tcp", "localhost:0"));
  EXPECT_OK(net::Dial("tcp", "localhost:" + std::to_string(listener.Addr().Port())));
}

TEST_P(DialTest, OnlyPossibleNamesReachTheResolver) {
  const FakeResolver resolver([](const std::string& host) {
    EXPECT_EQ(host, "missing.test");
    return Hosts{};
  });
  EXPECT_ERROR(net::Dial("tcp", "Missing.test:80"), kNotFound,
               "dial tcp: lookup Missing.test: no such host");
  EXPECT_EQ(Must(net::LookupHost(Background(), "::1")), Hosts{"::1"});
  for (const std::string& name :
       Hosts{"", "a b", std::string("localhost\0.x", 12), std::string(300, 'x')}) {
    EXPECT_ERROR(net::LookupHost(Background(), name), kNotFound, "no such host");
  }
}

TEST_P(DialTest, SlowLookupsAreBoundedSharedAndAbandoned) {
  std::mutex stall;  // Blocks each lookup's thread, as a silent name server would.
  std::atomic<int> started = 0;
  std::atomic<int> ended = 0;
  const FakeResolver resolver([&](const std::string&) {
    ++started;
    stall.lock();
    stall.unlock();
    ++ended;
    return Hosts{"127.0.0.9"};
  });
  stall.lock();
  const CancelContext scope = WithCancel(Background());
  WaitGroup patient;
  for (int i = 0; i < 100; ++i) {
    patient.Go(
        [] { EXPECT_EQ(Must(net::LookupHost(Background(), "one.test")), Hosts{"127.0.0.9"}); });
  }
  WaitUntil([&] { return started > 0; });
  WaitGroup impatient;
  for (int i = 0; i < 1000; ++i) {
    impatient.Go([&, i] {
      EXPECT_ERROR(net::LookupHost(scope.ctx, std::to_string(i) + ".test"), kCancelled, "lookup");
    });
  }
  WaitUntil([&] { return started >= net::kMaxConcurrentLookups; });
  EXPECT_ERROR(net::DialTimeout("tcp", "queued.test:1", 5ms), kDeadlineExceeded,
               "dial tcp: lookup queued.test: i/o timeout");
  scope.cancel();
  impatient.Wait();
  EXPECT_EQ(started, net::kMaxConcurrentLookups);
  stall.unlock();
  patient.Wait();
  WaitUntil([&] { return ended == started; });
}

}  // namespace
}  // namespace goro::test
