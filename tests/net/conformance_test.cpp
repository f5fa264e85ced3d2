// What every kind of Conn promises, tested over each of them.
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <unordered_set>
#include <vector>

#include "net/support/certificates.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
using net::Conn;

Ends PipeEnds() {
  const auto [client, server] = net::Pipe();
  return {.client = client, .server = server};
}

Ends UnixEnds() { return Connected(Must(net::Listen("unix", ScratchFolder() + "/s")), "unix"); }

Ends AdoptedEnds() {
  std::array<int, 2> fds{};
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds.data()), 0);
  return {.client = Must(net::FromFd(fds[0])), .server = Must(net::FromFd(fds[1]))};
}

Ends Established(const Ends& plain) {
  static const tls::LoadedConfig client = Must(tls::LoadedConfig::Load(Expecting()));
  static const tls::LoadedConfig server = Must(tls::LoadedConfig::Load(Showing("server")));
  Ends ends{.client = Must(tls::Client(plain.client, client)),
            .server = Must(tls::Server(plain.server, server))};
  EXPECT_EQ(ShakeHands(ends), std::pair(absl::OkStatus(), absl::OkStatus()));
  return ends;
}

// Closing TLS over a pipe needs a reader, as the pipe has no buffer.
void CloseBoth(const Ends& ends) {
  WaitGroup group;
  for (const Conn& conn : {ends.client, ends.server}) conn.SetDeadline({}).IgnoreError();
  for (const Conn& conn : {ends.client, ends.server}) {
    group.Go([conn] {
      std::array<char, 4096> ignored{};
      while (conn.Read(ignored).value_or(0) > 0) {
      }
    });
  }
  for (const Conn& conn : {ends.client, ends.server}) conn.Close().IgnoreError();
  group.Wait();
}

struct Kind {
  const char* name;
  Ends (*make)();
  bool closes_unread = true;  // Whether Close returns at once while the peer is not reading.
};

constexpr std::array<Kind, 6> kKinds{{
    {.name = "tcp", .make = TcpEnds},
    {.name = "unix", .make = UnixEnds},
    {.name = "FromFd", .make = AdoptedEnds},
    {.name = "Pipe", .make = PipeEnds},
    {.name = "tls", .make = [] { return Established(TcpEnds()); }},
    {.name = "tls over Pipe",
     .make = [] { return Established(PipeEnds()); },
     .closes_unread = false},
}};

enum class Needs { kNothing, kCloseUnread };

// Runs `check` as a goroutine over each kind, and sees that no descriptor outlives it.
void ForEachKind(const std::function<void(const Conn& a, const Conn& b, WaitGroup& group)>& check,
                 Needs needs = Needs::kNothing) {
  Pem("ca.pem");
  TcpEnds();  // The poller has descriptors of its own.
  for (const Kind& kind : kKinds) {
    if (needs == Needs::kCloseUnread && !kind.closes_unread) continue;
    const int descriptors = OpenDescriptors();
    goro::Run([&] {
      const Ends ends = kind.make();
      WaitGroup group;
      check(ends.client, ends.server, group);
      group.Wait();
      CloseBoth(ends);
    });
    WaitUntil([&] { return OpenDescriptors() <= descriptors; });
    ASSERT_FALSE(testing::Test::HasFailure()) << "over " << kind.name;
  }
}

absl::Status TryRead(const Conn& conn) {
  std::array<char, 16> buffer{};
  return conn.Read(buffer).status();
}

GORO_SUITE(ConnTest);

TEST_P(ConnTest, CarriesLongStreamsBothWaysAtOnce) {
  const std::string there = Pattern(3'000'000, 1);
  const std::string back = Pattern(2'000'000, 2);
  ForEachKind([&](const Conn& a, const Conn& b, WaitGroup& group) {
    const auto send = [](const Conn& conn, const std::string& data) {
      size_t written = 0;
      EXPECT_OK(conn.Write(data, &written));
      EXPECT_EQ(written, data.size());
      EXPECT_OK(conn.CloseWrite());
    };
    group.Go([&, send] { send(a, there); });
    group.Go([&, send] { send(b, back); });
    group.Go([&] { EXPECT_TRUE(ReadToEnd(b) == there); });
    EXPECT_TRUE(ReadToEnd(a) == back);
  });
}

TEST_P(ConnTest, PingPongsWithAPlainThread) {
  for (const Kind& kind : kKinds) {
    const Ends ends = kind.make();
    WaitGroup group;
    group.Go([&] { EXPECT_EQ(Must(net::Copy(ends.server, ends.server)), 190) << kind.name; });
    for (int i = 0; i < 100; ++i) {
      EXPECT_OK(ends.client.Write(std::to_string(i)));
      EXPECT_EQ(ReadSome(ends.client), std::to_string(i)) << kind.name;
    }
    EXPECT_OK(ends.client.Close());
    group.Wait();
  }
}

TEST_P(ConnTest, GivesTheDataAndThenTheEndForGood) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    group.Go([&] {
      EXPECT_OK(a.Write("last words"));
      EXPECT_OK(a.Close());
    });
    EXPECT_EQ(ReadToEnd(b), "last words");
    EXPECT_EQ(ReadSome(b), "");
    EXPECT_OK(b.WaitReadable());
  });
}

TEST_P(ConnTest, StillReadsAfterCloseWrite) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    group.Go([&] { EXPECT_OK(b.Write(ReadToEnd(b) + " answered")); });
    EXPECT_OK(a.Write("asked"));
    EXPECT_OK(a.CloseWrite());
    EXPECT_EQ(net::Errno(a.Write("more")), EPIPE);
    EXPECT_EQ(ReadSome(a), "asked answered");
  });
}

TEST_P(ConnTest, EmptyCallsDoNothing) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    EXPECT_EQ(Must(b.Read({})), 0);
    group.Go([&] {
      EXPECT_OK(a.Write(""));
      EXPECT_OK(a.WriteBuffers({"", ""}));
      EXPECT_OK(a.Write("x"));
    });
    EXPECT_EQ(ReadSome(b), "x");
  });
}

TEST_P(ConnTest, GathersAnyNumberOfPieces) {
  const std::string data = Pattern(1'500'000);
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < data.size(); start += pieces.back().size()) {
    const size_t size = pieces.size() % 400 == 7 ? 100'000 : pieces.size() % 300;
    pieces.push_back(std::string_view(data).substr(start, size));
  }
  ASSERT_GT(pieces.size(), 2048);
  ForEachKind([&](const Conn& a, const Conn& b, WaitGroup& group) {
    group.Go([&] {
      size_t written = 0;
      EXPECT_OK(a.WriteBuffers(pieces, &written));
      EXPECT_EQ(written, data.size());
      EXPECT_OK(a.CloseWrite());
    });
    EXPECT_TRUE(ReadToEnd(b) == data);
  });
}

TEST_P(ConnTest, NeverInterleavesWrites) {
  static constexpr size_t kSize = 300'000;
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    a.SetWriteBuffer(65536).IgnoreError();
    for (char letter = 'a'; letter < 'g'; ++letter) {
      group.Go([&, letter] { EXPECT_OK(a.Write(std::string(kSize, letter))); });
    }
    std::string block(kSize, '\0');
    for (int i = 0; i < 6; ++i) {
      EXPECT_OK(net::ReadFull(b, block));
      EXPECT_EQ(block.find_first_not_of(block[0]), std::string::npos);
    }
  });
}

TEST_P(ConnTest, ConcurrentReadersShareTheBytes) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    std::atomic<size_t> total = 0;
    for (int i = 0; i < 4; ++i) group.Go([&] { total += ReadToEnd(b).size(); });
    for (int i = 0; i < 200; ++i) EXPECT_OK(a.Write("0123456789"));
    EXPECT_OK(a.CloseWrite());
    group.Wait();
    EXPECT_EQ(total, 2000);
  });
}

TEST_P(ConnTest, CloseWakesEveryParkedCall) {
  ForEachKind([](const Conn& a, const Conn& /*b*/, WaitGroup& group) {
    a.SetWriteBuffer(4096).IgnoreError();
    for (int i = 0; i < 2; ++i) {
      group.Go([&] { EXPECT_ERROR(TryRead(a), kCancelled, "use of closed network connection"); });
      group.Go([&] { EXPECT_ERROR(a.WaitReadable(), kCancelled, "closed"); });
      group.Go([&] { EXPECT_ERROR(a.Write(std::string(2'000'000, 'x')), kCancelled, "closed"); });
    }
    WaitUntilOthersParked();
    EXPECT_OK(a.Close());
  });
}

TEST_P(ConnTest, EveryCallFailsAfterClose) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    group.Go([&] { EXPECT_EQ(ReadToEnd(b), ""); });
    const net::Addr local = a.LocalAddr();
    EXPECT_OK(a.Close());
    for (const absl::Status& status : {TryRead(a), a.Read({}).status(), a.Write("x"), a.Close(),
                                       a.CloseWrite(), a.SetDeadline(Now()), a.WaitReadable()}) {
      EXPECT_ERROR(status, kCancelled, "use of closed network connection");
    }
    EXPECT_EQ(a.LocalAddr(), local);
    EXPECT_EQ(b.RemoteAddr(), local);
  });
}

TEST_P(ConnTest, WritingToAPeerThatHasGoneFails) {
  ForEachKind(
      [](const Conn& a, const Conn& b, WaitGroup& /*group*/) {
        EXPECT_OK(b.Close());
        const absl::Status status = WriteUntilFailure(a);
        EXPECT_ERROR(status, kUnavailable, "write");
        EXPECT_THAT(net::Errno(status), testing::AnyOf(EPIPE, ECONNRESET));
      },
      Needs::kCloseUnread);
}

TEST_P(ConnTest, ReadWorksAgainOnceItsDeadlineMoves) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    const TimePoint deadline = Now() + 2ms;
    EXPECT_OK(b.SetReadDeadline(deadline));
    EXPECT_ERROR(TryRead(b), kDeadlineExceeded, "i/o timeout");
    EXPECT_GE(Now(), deadline);
    group.Go([&] { EXPECT_OK(a.Write("late")); });
    WaitUntilOthersParked();
    EXPECT_ERROR(TryRead(b), kDeadlineExceeded, "i/o timeout");
    EXPECT_ERROR(b.WaitReadable(), kDeadlineExceeded, "i/o timeout");
    EXPECT_OK(b.SetReadDeadline({}));
    EXPECT_EQ(ReadSome(b), "late");
  });
}

TEST_P(ConnTest, ADeadlineBroughtForwardEndsParkedCalls) {
  ForEachKind([](const Conn& a, const Conn& /*b*/, WaitGroup& group) {
    a.SetWriteBuffer(4096).IgnoreError();
    EXPECT_OK(a.SetReadDeadline(Now() + 24h));
    group.Go([&] { EXPECT_ERROR(TryRead(a), kDeadlineExceeded, "i/o timeout"); });
    group.Go([&] { EXPECT_ERROR(WriteUntilFailure(a), kDeadlineExceeded, "i/o timeout"); });
    WaitUntilOthersParked();
    EXPECT_OK(a.SetDeadline(Now() + 1ms));
  });
}

TEST_P(ConnTest, ADeadlinePushedBackHoldsUntilItsNewTime) {
  ForEachKind([](const Conn& a, const Conn& /*b*/, WaitGroup& group) {
    const TimePoint first = Now() + 10ms;
    const TimePoint second = first + 5ms;
    TimePoint ended;
    EXPECT_OK(a.SetReadDeadline(first));
    group.Go([&] {
      EXPECT_ERROR(TryRead(a), kDeadlineExceeded, "i/o timeout");
      ended = Now();
    });
    WaitUntilOthersParked();
    EXPECT_OK(a.SetReadDeadline(second));
    const bool in_time = Now() < first;
    group.Wait();
    EXPECT_GE(ended, in_time ? second : first);
  });
}

TEST_P(ConnTest, AWriteThatTimesOutSaysHowFarItGot) {
  const std::string data = Pattern(2'000'000);
  ForEachKind([&](const Conn& a, const Conn& b, WaitGroup& group) {
    a.SetWriteBuffer(4096).IgnoreError();
    size_t written = data.size();
    group.Go([&] { EXPECT_ERROR(a.Write(data, &written), kDeadlineExceeded, "i/o timeout"); });
    std::string received = ReadSome(b);
    EXPECT_OK(a.SetWriteDeadline(TimePoint::min()));
    group.Wait();
    ASSERT_LT(written, data.size());
    while (received.size() < written) received += ReadSome(b);
    EXPECT_TRUE(data.starts_with(received));
    if (!tls::IsTls(a)) {  // There a part of the next batch may have gone out too.
      EXPECT_OK(a.Close());
      EXPECT_EQ(received.size() + ReadToEnd(b).size(), written);
    }
  });
}

TEST_P(ConnTest, WaitReadableParksUntilThereIsDataAndTakesNone) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    group.Go([&] { EXPECT_OK(b.Write("ab")); });
    std::array<char, 1> one{};
    for (const char expected : {'a', 'b'}) {
      EXPECT_OK(a.WaitReadable());
      EXPECT_OK(a.WaitReadable());
      EXPECT_OK(net::ReadFull(a, one));
      EXPECT_EQ(one[0], expected);
    }
    EXPECT_OK(a.SetReadDeadline(Now() + 2ms));
    int early_returns = 0;
    while (a.WaitReadable().ok() && early_returns < 3) ++early_returns;
    EXPECT_LT(early_returns, 3);
  });
}

TEST_P(ConnTest, OnHangupRunsWhenThePeerGoes) {
  ForEachKind(
      [](const Conn& a, const Conn& b, WaitGroup& group) {
        const Chan<> hung_up;
        EXPECT_FALSE(b.OnHangup([] { ADD_FAILURE() << "a replaced callback ran"; }));
        EXPECT_TRUE(b.OnHangup([hung_up] { hung_up.Send(); }));
        group.Go([&] { EXPECT_OK(a.Write("hello")); });
        std::array<char, 5> hello{};
        EXPECT_OK(net::ReadFull(b, hello));
        EXPECT_FALSE(b.HungUp());
        group.Wait();
        EXPECT_OK(a.Close());
        hung_up.Recv();
        EXPECT_TRUE(b.HungUp());
        EXPECT_FALSE(b.OnHangup([hung_up] { hung_up.Send(); }));  // At once, this time.
        hung_up.Recv();
        EXPECT_EQ(ReadToEnd(b), "");
      },
      Needs::kCloseUnread);
}

TEST_P(ConnTest, OnHangupRunsOnCloseUnlessItWasRemoved) {
  ForEachKind([](const Conn& a, const Conn& b, WaitGroup& group) {
    const Chan<> hung_up;
    a.OnHangup([hung_up] { hung_up.Close(); });
    b.OnHangup([] { ADD_FAILURE() << "a removed callback ran"; });
    EXPECT_TRUE(b.OnHangup(nullptr));
    group.Go([&] { EXPECT_EQ(ReadToEnd(b), ""); });
    EXPECT_OK(a.Close());
    hung_up.Recv();
  });
}

TEST_P(ConnTest, ClosesWithItsLastHandle) {
  for (const Kind& kind : kKinds) {
    Ends ends = kind.make();
    Conn copy = ends.client;
    EXPECT_EQ(std::unordered_set<Conn>({copy, ends.client, ends.server}).size(), 2);
    ends.client = nullptr;
    WaitGroup writer;
    writer.Go([&copy] {
      EXPECT_OK(copy.Write("still open"));
      Conn last = nullptr;
      std::swap(last, copy);
    });
    EXPECT_EQ(ReadToEnd(ends.server), "still open") << kind.name;
    writer.Wait();
  }
}

TEST(PipeTest, ReportsThatItsPeerHasGoneBeforeADeadline) {
  const auto [conn, peer] = net::Pipe();
  EXPECT_OK(conn.SetDeadline(Now() - 1s));
  EXPECT_ERROR(conn.Write("x"), kDeadlineExceeded, "timeout");
  EXPECT_OK(peer.Close());
  EXPECT_EQ(ReadToEnd(conn), "");
  EXPECT_ERROR(conn.Write("x"), kUnavailable, "broken pipe");
}

TEST(NilConnTest, TestsFalseAndPanicsWhenUsed) {
  const Conn nil;
  EXPECT_FALSE(nil);
  EXPECT_TRUE(nil == nullptr);
  EXPECT_THROW(nil.Write("x").IgnoreError(), Panic);
  EXPECT_THROW(net::Listener().Close().IgnoreError(), Panic);
  EXPECT_THROW(net::PacketConn().Close().IgnoreError(), Panic);
}

}  // namespace
}  // namespace goro::test
