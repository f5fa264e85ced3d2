// What is particular to sockets and descriptors, the faults of other runtimes included.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <random>

#include "net/support/connections.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
using net::Conn;
using net::Listener;

int Option(const Conn& conn, int level, int name) {
  int value = -1;
  EXPECT_OK(conn.Control([&](int fd) {
    socklen_t size = sizeof(value);
    EXPECT_EQ(getsockopt(fd, level, name, &value, &size), 0);
    return absl::OkStatus();
  }));
  return value;
}

std::string PortOf(const net::Addr& addr) { return ":" + std::to_string(addr.Port()); }

bool HasIp6() { return net::Listen("tcp6", "[::1]:0").ok(); }

// The reading end and the writing end of one of the system's pipes.
std::pair<Conn, Conn> SystemPipe() {
  std::array<int, 2> fds{};
  EXPECT_EQ(pipe(fds.data()), 0);
  return {Must(net::FromFd(fds[0])), Must(net::FromFd(fds[1]))};
}

void SendUrgent(const Conn& conn) {
  EXPECT_OK(conn.Control([](int fd) {
    EXPECT_EQ(send(fd, "!", 1, MSG_OOB), 1);
    return absl::OkStatus();
  }));
}

GORO_SUITE(SocketTest);

TEST_P(SocketTest, WaitReadableFailsAtTheDeadlineAfterAShortRead) {
  const Ends ends = TcpEnds();
  absl::Status status;
  // A late event for bytes that have been read may end a wait early, but not every wait.
  for (int round = 0; round < 20 && status.ok(); ++round) {
    EXPECT_OK(ends.server.SetReadDeadline({}));
    EXPECT_OK(ends.client.Write("a"));
    EXPECT_EQ(ReadSome(ends.server), "a");
    EXPECT_OK(ends.server.SetReadDeadline(Now() + 20ms));
    status = ends.server.WaitReadable();
  }
  EXPECT_ERROR(status, kDeadlineExceeded, "timeout");
}

TEST_P(SocketTest, BothEndsHaveGosDefaults) {
  const Ends ends = TcpEnds();
  for (const Conn& conn : {ends.client, ends.server}) {
    EXPECT_EQ(Option(conn, IPPROTO_TCP, TCP_NODELAY), 1);
    EXPECT_EQ(Option(conn, SOL_SOCKET, SO_KEEPALIVE), 1);
    EXPECT_EQ(Option(conn, IPPROTO_TCP, TCP_KEEPIDLE), 15);
    EXPECT_EQ(Option(conn, IPPROTO_TCP, TCP_KEEPINTVL), 15);
  }
  EXPECT_THAT(Output("ls -l /proc/self/fd/ | grep -v ' [012] -> '"),
              testing::Not(testing::HasSubstr("socket:")));
}

TEST_P(SocketTest, OptionsReachTheSocket) {
  const Conn conn = TcpEnds().client;
  EXPECT_OK(conn.SetNoDelay(false));
  EXPECT_OK(conn.SetKeepAlive(false));
  EXPECT_OK(conn.SetKeepAlivePeriod(1500ms));
  EXPECT_OK(conn.SetReadBuffer(20'000));
  EXPECT_EQ(Option(conn, IPPROTO_TCP, TCP_NODELAY), 0);
  EXPECT_EQ(Option(conn, SOL_SOCKET, SO_KEEPALIVE), 0);
  EXPECT_EQ(Option(conn, IPPROTO_TCP, TCP_KEEPIDLE), 2);
  EXPECT_EQ(Option(conn, SOL_SOCKET, SO_RCVBUF), 40'000);  // The kernel doubles it.
  EXPECT_OK(conn.SetKeepAlivePeriod(std::chrono::hours::max()));
  EXPECT_ERROR(conn.SetKeepAlivePeriod(0s), kInvalidArgument, "period");
  EXPECT_ERROR(net::Pipe().first.SetNoDelay(true), kUnimplemented, "no descriptor");
}

TEST_P(SocketTest, AResetIsDescribedAsInGo) {
  const Ends ends = TcpEnds();
  EXPECT_OK(ends.server.SetLinger(0));
  EXPECT_OK(ends.server.Close());
  std::array<char, 1> byte{};
  const absl::Status status = ends.client.Read(byte).status();
  EXPECT_ERROR(status, kUnavailable,
               "read tcp " + ends.client.LocalAddr().String() + "->" +
                   ends.client.RemoteAddr().String() + ": read: connection reset by peer");
  EXPECT_EQ(net::Errno(status), ECONNRESET);
  EXPECT_EQ(net::Errno(absl::UnknownError("")), 0);
}

TEST_P(SocketTest, NoHostListensOnBothFamilies) {
  if (!HasIp6()) GTEST_SKIP() << "no IPv6";
  const Listener listener = Must(net::Listen("tcp", ":0"));
  EXPECT_EQ(listener.Addr().Host(), "::");
  for (const std::string host : {"127.0.0.1", "[::1]"}) {
    const Conn client = Must(net::Dial("tcp", host + PortOf(listener.Addr())));
    const Conn server = Must(listener.Accept());
    EXPECT_EQ(server.LocalAddr().String(), host + PortOf(listener.Addr()));
    EXPECT_EQ(server.RemoteAddr(), client.LocalAddr());
  }
  EXPECT_OK(net::Dial("tcp", listener.Addr().String()));
  EXPECT_OK(net::Dial("tcp", PortOf(listener.Addr())));
  // If tcp6 had IPv4 too, that would not be free.
  const Listener only4 = Must(net::Listen("tcp4", ":0"));
  EXPECT_EQ(only4.Addr().Host(), "0.0.0.0");
  EXPECT_OK(net::Listen("tcp6", PortOf(only4.Addr())));
}

TEST_P(SocketTest, APortIsSharedOnlyOnRequestAndIsFreeAfterClose) {
  const Listener listener = Must(net::Listen("tcp", "127.0.0.1:0", {.reuse_port = true}));
  const std::string address = listener.Addr().String();
  EXPECT_ERROR(net::Listen("tcp", address), kAlreadyExists,
               "listen tcp " + address + ": bind: address already in use");
  EXPECT_OK(net::Listen("tcp", address, {.reuse_port = true}));
  EXPECT_OK(Connected(listener).server.Close());  // Leaves the port in TIME_WAIT.
  EXPECT_OK(listener.Close());
  EXPECT_OK(net::Listen("tcp", address));
}

TEST_P(SocketTest, AcceptEndsAtItsDeadlineAndOnClose) {
  const Listener listener = Must(net::Listen("tcp", "127.0.0.1:0"));
  EXPECT_OK(listener.SetDeadline(Now() + 1ms));
  EXPECT_ERROR(listener.Accept(), kDeadlineExceeded,
               "accept tcp " + listener.Addr().String() + ": i/o timeout");
  EXPECT_OK(listener.SetDeadline({}));
  WaitGroup group;
  for (int i = 0; i < 3; ++i) {
    group.Go([&] { EXPECT_ERROR(listener.Accept(), kCancelled, "use of closed network"); });
  }
  WaitUntilOthersParked();
  EXPECT_OK(listener.Close());
  group.Wait();
  EXPECT_ERROR(listener.Close(), kCancelled, "closed");
}

TEST_P(SocketTest, AUnixListenerRemovesOnlyItsOwnFile) {
  const std::string path = ScratchFolder() + "/socket";
  const Listener first = Must(net::Listen("unix", path));
  EXPECT_EQ(Connected(first, "unix").client.RemoteAddr().String(), path);
  EXPECT_ERROR(net::Listen("unix", path), kAlreadyExists, "address already in use");
  std::filesystem::remove(path);
  {
    const Listener second = Must(net::Listen("unix", path));
    EXPECT_OK(first.Close());
    EXPECT_TRUE(std::filesystem::exists(path));
  }
  EXPECT_ERROR(net::Dial("unix", path), kNotFound, "no such file or directory");

  const Listener abstract = Must(net::Listen("unix", "@" + path));
  EXPECT_EQ(Connected(abstract, "unix").server.LocalAddr().String(), "@" + path);
}

TEST_P(SocketTest, AdoptsAListeningSocketAndNothingElse) {
  const auto duplicate = [](const auto& handle) {
    int copy = -1;
    EXPECT_OK(handle.Control([&](int fd) {
      copy = dup(fd);
      return absl::OkStatus();
    }));
    return copy;
  };
  const Listener adopted =
      Must(net::ListenerFromFd(duplicate(Must(net::Listen("tcp", "127.0.0.1:0")))));
  const Ends ends = Connected(adopted);
  EXPECT_EQ(ends.server.RemoteAddr(), ends.client.LocalAddr());
  EXPECT_ERROR(net::ListenerFromFd(duplicate(ends.client)), kInvalidArgument, "not a listening");
  EXPECT_EQ(net::Errno(net::FromFd(-1).status()), EBADF);
}

TEST_P(SocketTest, AdoptsPipesTerminalsAndFiles) {
  const auto [reader, writer] = SystemPipe();
  const std::string data = Pattern(300'000);
  Go([writer = writer, &data] {
    EXPECT_OK(writer.Write(data));
    EXPECT_OK(writer.Close());
  });
  EXPECT_TRUE(ReadToEnd(reader) == data);

  const std::string path = ScratchFolder() + "/file";
  std::ofstream(path) << "on disk";
  EXPECT_EQ(ReadToEnd(Must(net::FromFd(open(path.c_str(), O_RDONLY)))), "on disk");

  const int master_fd = posix_openpt(O_RDWR | O_NOCTTY);
  std::array<char, 64> name{};
  ASSERT_EQ(unlockpt(master_fd) + ptsname_r(master_fd, name.data(), name.size()), 0);
  const Conn terminal = Must(net::FromFd(open(name.data(), O_RDWR | O_NOCTTY)));
  const Conn master = Must(net::FromFd(master_fd));
  EXPECT_OK(master.Write("one\ntwo\n"));
  EXPECT_EQ(ReadSome(terminal), "one\n");  // A short read that has not drained it.
  EXPECT_EQ(ReadSome(terminal), "two\n");
}

TEST_P(SocketTest, DatagramsKeepTheirBoundsAndTheirSender) {
  const net::PacketConn server = Must(net::ListenPacket("udp", ":0"));
  const Conn client = Must(net::Dial("udp", "127.0.0.1" + PortOf(server.LocalAddr())));
  EXPECT_OK(client.WriteBuffers({"too ", "long"}));
  EXPECT_OK(client.Write(""));
  std::array<char, 4> buffer{};
  const net::Datagram first = Must(server.ReadFrom(buffer));
  EXPECT_EQ(std::string(buffer.data(), first.size), "too ");
  EXPECT_TRUE(first.truncated);
  EXPECT_EQ(first.from, client.LocalAddr());
  const net::Datagram second = Must(server.ReadFrom(buffer));
  EXPECT_EQ(second.size, 0);
  EXPECT_FALSE(second.truncated);
  for (const char* reply : {"a", "b"}) EXPECT_OK(server.WriteTo(reply, first.from));
  EXPECT_EQ(ReadSome(client), "a");
  EXPECT_EQ(ReadSome(client), "b");

  EXPECT_ERROR(server.WriteTo(Pattern(70'000), first.from), kResourceExhausted, "too long");
  EXPECT_ERROR(server.WriteTo("x", {}), kInvalidArgument, "missing address");
  EXPECT_OK(server.SetReadDeadline(Now() + 1ms));
  EXPECT_ERROR(server.ReadFrom(buffer), kDeadlineExceeded, "i/o timeout");
  EXPECT_OK(server.Close());
  EXPECT_ERROR(server.ReadFrom(buffer), kCancelled, "closed");
  EXPECT_OK(client.Write("anyone?"));
  EXPECT_ERROR(client.Read(buffer), kUnavailable, "connection refused");
}

TEST_P(SocketTest, UnixDatagramsWaitForRoom) {
  const net::PacketConn server = Must(net::ListenPacket("unixgram", "@" + ScratchFolder() + "s"));
  const net::PacketConn client = Must(net::ListenPacket("unixgram", "@" + ScratchFolder() + "c"));
  WaitGroup group;
  group.Go([&] {
    for (int i = 0; i < 2000; ++i) EXPECT_OK(client.WriteTo("x", server.LocalAddr()));
  });
  WaitUntilOthersParked();
  std::array<char, 4> buffer{};
  for (int i = 0; i < 2000; ++i) EXPECT_EQ(Must(server.ReadFrom(buffer)).from, client.LocalAddr());
  group.Wait();
}

TEST_P(SocketTest, DataAndFinTogetherGiveTheDataAndThenTheEnd) {
  const Listener listener = Must(net::Listen("tcp", "127.0.0.1:0"));
  goro::Run([&] {
    for (int i = 0; i < 300; ++i) {
      const Ends ends = Connected(listener);
      WaitGroup group;
      group.Go([&] { EXPECT_EQ(ReadToEnd(ends.server), "bye"); });
      if (i % 3 == 0) WaitUntilOthersParked();
      if (i % 2 == 0) {  // Then both are in one segment.
        EXPECT_OK(ends.client.Control([](int fd) {
          EXPECT_EQ(send(fd, "bye", 3, MSG_MORE), 3);
          return absl::OkStatus();
        }));
      } else {
        EXPECT_OK(ends.client.Write("bye"));
      }
      EXPECT_OK(ends.client.Close());
      group.Wait();
    }
  });
}

TEST_P(SocketTest, ReadsThatFillTheirBuffersMissNeitherMoreDataNorTheEnd) {
  std::minstd_rand random(Seed());
  goro::Run([&] {
    for (int round = 0; round < 40; ++round) {
      const Ends ends = TcpEnds();
      WaitGroup group;
      group.Go([&] {
        std::array<char, 4> word{};
        while (net::ReadFull(ends.server, word).ok()) EXPECT_OK(ends.server.Write("!"));
        EXPECT_OK(ends.server.Close());
      });
      for (int turn = 0; turn < 10; ++turn) {
        std::string answers(1 + (random() % 3), '\0');
        EXPECT_OK(ends.client.Write(std::string(4 * answers.size(), 'x')));
        if (turn == 9) {
          EXPECT_OK(ends.client.CloseWrite());
        }
        EXPECT_OK(net::ReadFull(ends.client, answers));
      }
      EXPECT_EQ(ReadToEnd(ends.client), "");
      group.Wait();
    }
  });
}

TEST_P(SocketTest, AReadCutShortByUrgentDataDoesNotStall) {
  const Ends ends = TcpEnds();
  goro::Run([&] {
    WaitGroup group;
    group.Go([&] {
      std::string all;
      while (all.size() < 11) all += ReadSome(ends.server);
      EXPECT_EQ(all, "beforeafter");
    });
    WaitUntilOthersParked();
    EXPECT_OK(ends.client.Write("before"));
    SendUrgent(ends.client);
    EXPECT_OK(ends.client.Write("after"));
    group.Wait();
  });
  EXPECT_FALSE(ends.server.HungUp());
}

TEST_P(SocketTest, NothingOfAClosedConnectionReachesTheNextWithItsNumber) {
  const auto churn = [](int worker) {
    const Listener listener = Must(net::Listen("tcp", "127.0.0.1:0"));
    for (int i = 0; i < 100; ++i) {
      const Ends ends = Connected(listener);
      const std::string mine = std::to_string((worker * 1000) + i);
      ends.server.OnHangup([] { ADD_FAILURE() << "hangup on a healthy connection"; });
      EXPECT_OK(ends.client.Write(mine));
      EXPECT_EQ(ReadSome(ends.server), mine);
      EXPECT_TRUE(ends.server.OnHangup(nullptr));
      // Leaves calls, deadlines and events in flight while the numbers are freed.
      EXPECT_OK(ends.server.SetDeadline(Now() + 100us));
      Go([conn = ends.client] { conn.Write("stale").IgnoreError(); });
      Go([conn = ends.server] {
        std::array<char, 16> buffer{};
        const size_t count = conn.Read(buffer).value_or(0);
        EXPECT_TRUE(std::string_view("stale").starts_with(std::string_view(buffer.data(), count)));
      });
      if (i % 2 == 0) Gosched();
      EXPECT_OK(ends.client.Close());
      EXPECT_OK(ends.server.Close());
    }
  };
  WaitGroup group;
  for (int worker = 0; worker < 8; ++worker) group.Go([=] { churn(worker); });
  group.Wait();
}

TEST_P(SocketTest, AcceptOutOfDescriptorsNeitherSpinsNorFails) {
  const Listener listener = Must(net::Listen("tcp", "127.0.0.1:0"));
  const Conn client = Must(net::Dial("tcp", listener.Addr().String()));
  EXPECT_OK(client.Write("patient"));
  WaitGroup group;
  testing::internal::CaptureStderr();
  {
    const DescriptorLimit limit(0);
    EXPECT_ERROR(net::Dial("tcp", listener.Addr().String()), kResourceExhausted,
                 "socket: too many open files");
    EXPECT_OK(listener.SetDeadline(Now() + 20ms));
    EXPECT_ERROR(listener.Accept(), kDeadlineExceeded, "i/o timeout");
    EXPECT_OK(listener.SetDeadline({}));
    group.Go([&] { EXPECT_EQ(ReadSome(Must(listener.Accept())), "patient"); });
    WaitUntilOthersParked();
  }
  group.Wait();
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "goro: accept tcp " + listener.Addr().String() +
                ": accept4: too many open files; retrying\n");
}

TEST_P(SocketTest, ABrokenPipeRaisesNoSignalAndChangesNoSetting) {
  const auto default_action = std::signal(SIGPIPE, SIG_DFL);
  const auto check = [] {
    const auto [reader, writer] = SystemPipe();
    EXPECT_OK(reader.Close());
    EXPECT_ERROR(writer.Write("x"), kUnavailable, "write file: write: broken pipe");
    const Conn abandoned = TcpEnds().client;
    EXPECT_ERROR(WriteUntilFailure(abandoned), kUnavailable, "write");

    const Ends source = TcpEnds();
    const Ends sink = TcpEnds();
    WaitGroup group;
    EXPECT_OK(source.client.Write(Pattern(60'000)));  // Enough to make Copy splice.
    group.Go([&] { EXPECT_FALSE(WriteUntilFailure(source.client).ok()); });
    group.Go([&] {
      std::string some(200'000, '\0');
      EXPECT_OK(net::ReadFull(sink.server, some));
      EXPECT_OK(sink.client.CloseWrite());
    });
    EXPECT_ERROR(net::Copy(sink.client, source.server), kUnavailable, "splice: broken pipe");
    EXPECT_OK(source.server.Close());
    group.Wait();

    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGPIPE), 0);
  };
  check();
  goro::Run(check);
  EXPECT_EQ(std::signal(SIGPIPE, default_action), SIG_DFL);
}

TEST_P(SocketTest, CopyLosesNothingAtUrgentDataOrWithoutDescriptors) {
  const std::string data = Pattern(2'000'000);
  for (const int spare : {0, 2}) {
    const Ends source = TcpEnds();
    const Ends sink = TcpEnds();
    const DescriptorLimit limit(spare);
    EXPECT_OK(source.client.Write(data.substr(0, 60'000)));
    WaitGroup group;
    group.Go([&] { EXPECT_EQ(Must(net::Copy(sink.client, source.server)), 2 * std::ssize(data)); });
    group.Go([&] {
      EXPECT_OK(source.client.Write(data.substr(60'000)));
      SendUrgent(source.client);
      EXPECT_OK(source.client.Write(data));
    });
    std::string received(2 * data.size(), '\0');
    EXPECT_OK(net::ReadFull(sink.server, received));
    EXPECT_TRUE(received == data + data);
    EXPECT_OK(source.client.Close());
    group.Wait();
  }
}

}  // namespace
}  // namespace goro::test
