// What TLS adds to the promises of every Conn: trust, negotiation, and other implementations.
#include "goro/net/tls.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "net/support/certificates.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
using net::Conn;
using testing::HasSubstr;

absl::Status TryRead(const Conn& conn) {
  std::array<char, 64> buffer{};
  return conn.Read(buffer).status();
}

tls::Config Demanding() {
  tls::Config config = Showing("server");
  config.ca_file = Pem("ca.pem");
  config.require_client_cert = true;
  return config;
}

tls::Config ClientShowing(const std::string& name) {
  tls::Config config = Showing(name);
  config.ca_file = Pem("ca.pem");
  config.server_name = "localhost";
  return config;
}

absl::Status ClientOutcome(const tls::Config& client, const std::string& certificate) {
  return ShakeHands(Secure(TcpEnds(), client, Showing(certificate))).first;
}

GORO_SUITE(TlsTest);

TEST_P(TlsTest, DialVerifiesTheHostItWasGiven) {
  const net::Listener listener = Must(tls::Listen("tcp", "127.0.0.1:0", Showing("server")));
  for (const std::string host : {"127.0.0.1", "LocalHost", ""}) {
    WaitGroup group;
    group.Go([&] {
      const Conn conn = Must(listener.Accept());
      EXPECT_OK(conn.Write("asked for " + Must(tls::State(conn)).server_name));
    });
    const std::string address = host + ":" + std::to_string(listener.Addr().Port());
    const Conn conn = Must(tls::Dial("tcp", address, {.ca_file = Pem("ca.pem")}));
    EXPECT_EQ(ReadToEnd(conn), host == "LocalHost" ? "asked for localhost" : "asked for ");
    const tls::ConnectionState state = Must(tls::State(conn));
    EXPECT_EQ(state.version, "TLSv1.3");
    EXPECT_THAT(state.cipher, testing::StartsWith("TLS_"));
    EXPECT_EQ(state.peer_subject, "CN=server");
    EXPECT_EQ(state.peer_certificates.size(), 2);
    group.Wait();
  }
}

TEST_P(TlsTest, RefusesWhatItCannotVerify) {
  EXPECT_ERROR(ClientOutcome(Expecting("example.test"), "server"), kUnauthenticated,
               "tls: failed to verify certificate: hostname mismatch");
  EXPECT_ERROR(ClientOutcome(Expecting("127.0.0.2"), "server"), kUnauthenticated, "IP address");
  EXPECT_ERROR(ClientOutcome(Expecting("server"), "server"), kUnauthenticated, "mismatch");
  EXPECT_ERROR(ClientOutcome(Expecting("a.b.other.test"), "other"), kUnauthenticated, "mismatch");
  EXPECT_ERROR(ClientOutcome(Expecting(), "expired"), kUnauthenticated, "has expired");
  EXPECT_ERROR(ClientOutcome(Expecting(), "stranger"), kUnauthenticated, "self-signed");
  EXPECT_ERROR(ClientOutcome({.server_name = "localhost"}, "server"), kUnauthenticated, "issuer");

  EXPECT_OK(
      ClientOutcome({.ca_file = Pem("stranger.pem"), .server_name = "localhost."}, "stranger"));
  EXPECT_OK(ClientOutcome({.insecure_skip_verify = true}, "stranger"));
}

TEST_P(TlsTest, AFailedHandshakeIsFinalOnBothSides) {
  const Ends ends = Secure(TcpEnds(), Expecting(), Showing("stranger"));
  const auto [client, server] = ShakeHands(ends);
  EXPECT_ERROR(server, kUnauthenticated, "remote error: tls:");
  EXPECT_EQ(ends.client.Write("secret"), client);
  EXPECT_EQ(TryRead(ends.server), server);
}

TEST_P(TlsTest, AServerCanDemandACertificate) {
  const Ends ends = Secure(TcpEnds(), ClientShowing("client"), Demanding());
  EXPECT_OK(ShakeHands(ends).second);
  EXPECT_EQ(Must(tls::State(ends.server)).peer_subject, "CN=alice");
  EXPECT_EQ(Must(tls::State(ends.server)).peer_certificates.size(), 2);
  for (const tls::Config& client : {Expecting(), ClientShowing("stranger")}) {
    const Ends refused = Secure(TcpEnds(), client, Demanding());
    EXPECT_ERROR(ShakeHands(refused).second, kUnauthenticated, "certificate");
    // In TLS 1.3 the client has finished before the server decides.
    EXPECT_ERROR(TryRead(refused.client), kUnauthenticated, "remote error");
  }
}

TEST_P(TlsTest, TheNameAskedForChoosesTheCertificate) {
  tls::Config server = Showing("server");
  server.more_certs = {{.cert_file = Pem("other.pem"), .key_file = Pem("other.key")}};
  server.alpn = {"h2"};
  for (const auto& [name, subject] :
       {std::pair("www.other.test", "CN=other"), {"localhost", "CN=server"}}) {
    tls::Config client = Expecting(name);
    client.alpn = {"h2"};
    const Ends ends = Secure(TcpEnds(), client, server);
    EXPECT_OK(ShakeHands(ends).first);
    EXPECT_EQ(Must(tls::State(ends.client)).peer_subject, subject);
    EXPECT_EQ(Must(tls::State(ends.client)).alpn, "h2");
  }
}

TEST_P(TlsTest, TheServersFavouriteSharedProtocolWins) {
  const auto agreed = [](std::vector<std::string> offered) -> absl::StatusOr<std::string> {
    tls::Config client = Expecting();
    tls::Config server = Showing("server");
    client.alpn = std::move(offered);
    server.alpn = {"h2", "http/1.1"};
    const Ends ends = Secure(TcpEnds(), client, server);
    if (absl::Status status = ShakeHands(ends).first; !status.ok()) return status;
    return Must(tls::State(ends.server)).alpn;
  };
  EXPECT_EQ(Must(agreed({"smtp", "http/1.1", "h2"})), "h2");
  EXPECT_EQ(Must(agreed({})), "");
  EXPECT_ERROR(agreed({"smtp"}), kUnavailable, "no application protocol");
}

TEST_P(TlsTest, AStreamCutWithoutCloseNotifyIsAnError) {
  const Ends plain = TcpEnds();
  const Ends ends = Secure(plain);
  EXPECT_OK(ShakeHands(ends).first);
  EXPECT_OK(ends.client.Write("half"));
  EXPECT_OK(plain.client.CloseWrite());
  EXPECT_EQ(ReadSome(ends.server), "half");
  EXPECT_ERROR(TryRead(ends.server), kUnavailable, "close_notify");
  EXPECT_ERROR(TryRead(ends.server), kUnavailable, "close_notify");
}

TEST_P(TlsTest, ADamagedRecordEndsTheStreamAfterTheGoodOnes) {
  const Ends plain = TcpEnds();
  const Ends ends = Secure(plain);
  EXPECT_OK(ShakeHands(ends).first);
  EXPECT_OK(ends.client.Write("good"));
  EXPECT_OK(plain.client.Write(std::string("\x17\x03\x03\x00\x20", 5) + Pattern(32)));
  EXPECT_EQ(ReadSome(ends.server), "good");
  EXPECT_ERROR(TryRead(ends.server), kUnavailable, "bad record mac");
  EXPECT_ERROR(ends.server.Write("x"), kUnavailable, "bad record mac");
  EXPECT_ERROR(TryRead(ends.client), kUnavailable, "remote error");
}

TEST_P(TlsTest, SilentAndPlainClientsHoldUpNobody) {
  const net::Listener listener = Must(tls::Listen("tcp", "127.0.0.1:0", Showing("server")));
  const Ends silent = Connected(listener);
  const Ends plain = Connected(listener);
  WaitGroup group;
  group.Go([&] { EXPECT_ERROR(TryRead(silent.server), kDeadlineExceeded, "i/o timeout"); });
  group.Go([&] { EXPECT_OK(Must(listener.Accept()).Write("served")); });
  EXPECT_OK(plain.client.Write("GET / HTTP/1.1\r\n\r\n"));
  EXPECT_ERROR(TryRead(plain.server), kUnavailable, "does not speak TLS");
  EXPECT_EQ(ReadToEnd(Must(tls::Dial("tcp", listener.Addr().String(), Expecting()))), "served");
  EXPECT_OK(silent.server.SetDeadline(Now()));
  group.Wait();
}

TEST_P(TlsTest, AHandshakeEndsWithItsContext) {
  const net::Listener silent = Must(net::Listen("tcp", "127.0.0.1:0"));
  const CancelContext scope = WithCancel(Background());
  WaitGroup group;
  group.Go([&] {
    EXPECT_ERROR(tls::DialContext(scope.ctx, "tcp", silent.Addr().String(), Expecting()),
                 kCancelled, "tls: handshake: operation was canceled");
  });
  const Conn server = Must(silent.Accept());
  EXPECT_EQ(ReadSome(server)[0], '\x16');
  scope.cancel();
  group.Wait();
  EXPECT_EQ(ReadToEnd(server), "");
}

TEST(TlsConfigTest, NamesWhatIsWrong) {
  const auto listen = [](const tls::Config& c) { return tls::Listen("tcp", "127.0.0.1:0", c); };
  const std::string cert = Pem("server.pem");
  const std::string key = Pem("server.key");
  EXPECT_ERROR(listen({}), kInvalidArgument, "a server needs a cert_file");
  EXPECT_ERROR(listen({.key_file = key}), kInvalidArgument, "needs a cert_file");
  EXPECT_ERROR(listen({.cert_file = "/no/such.pem"}), kInvalidArgument,
               "cert_file \"/no/such.pem\": No such file");
  EXPECT_ERROR(listen({.cert_file = cert, .key_file = Pem("other.key")}), kInvalidArgument,
               "key values mismatch");
  EXPECT_ERROR(listen({.cert_file = cert, .key_file = key, .ca_file = key}), kInvalidArgument,
               "ca_file");
  EXPECT_ERROR(listen({.cert_file = cert, .key_file = key, .alpn = {""}}), kInvalidArgument,
               "alpn");
  EXPECT_ERROR(listen({.cert_file = cert, .key_file = key, .require_client_cert = true}),
               kInvalidArgument, "needs a ca_file");
  EXPECT_ERROR(listen({.cert_file = cert, .key_file = key, .groups = {"X1"}}), kInvalidArgument,
               "groups X1");
  Output("openssl pkey -aes128 -passout pass:test -in " + key + " -out " + Pem("locked.key"));
  EXPECT_ERROR(listen({.cert_file = cert, .key_file = Pem("locked.key")}), kInvalidArgument,
               "is encrypted");
  Output("cat " + cert + " " + key + " > " + Pem("both.pem"));
  EXPECT_OK(listen({.cert_file = Pem("both.pem")}));

  const Conn conn = net::Pipe().first;
  EXPECT_ERROR(tls::Client(conn, tls::Config{}), kInvalidArgument, "needs a server_name");
  EXPECT_ERROR(tls::Client(conn, Expecting(".other.test")), kInvalidArgument, "server's name");
  EXPECT_ERROR(tls::State(conn), kInvalidArgument, "not a TLS connection");
}

// Runs `command`, in which $port is that of a server that handles one connection.
std::string Against(const tls::Config& config, const std::string& command,
                    const std::function<void(const Conn&)>& handle) {
  const net::Listener listener = Must(tls::Listen("tcp", "127.0.0.1:0", config));
  WaitGroup group;
  group.Go([&] {
    if (const absl::StatusOr<Conn> conn = listener.Accept(); conn.ok()) handle(*conn);
  });
  std::string output = Output("port=" + std::to_string(listener.Addr().Port()) + "; cd " +
                              ScratchFolder() + "; " + command);
  EXPECT_OK(listener.Close());
  group.Wait();
  return output;
}

TEST(TlsInteropTest, ServesOpensslsClient) {
  tls::Config config = Demanding();
  config.alpn = {"greet"};
  config.groups = {"P-256"};
  const std::string client =
      "echo hello | openssl s_client -connect 127.0.0.1:$port -servername localhost -CAfile ca.pem "
      "-verify_return_error -cert client.pem -key client.key -alpn greet -ign_eof ";
  for (const auto& [flag, version] : {std::pair("-tls1_3", "TLSv1.3"), {"-tls1_2", "TLSv1.2"}}) {
    const std::string output = Against(config, client + flag, [](const Conn& conn) {
      const tls::ConnectionState state = Must(tls::State(conn));
      EXPECT_OK(conn.WriteBuffers({Must(net::BufReader(conn).ReadLine()), " ", state.peer_subject,
                                   " ", state.alpn, " ", state.version, "\n"}));
    });
    EXPECT_THAT(output, HasSubstr(std::string("hello CN=alice greet ") + version));
    EXPECT_THAT(output, HasSubstr("Temp Key: ECDH, prime256v1"));
    EXPECT_THAT(output, HasSubstr("closed\n"));  // By close_notify.
  }
  Against(config, client + "-tls1_1 -cipher DEFAULT@SECLEVEL=0", [](const Conn& conn) {
    EXPECT_ERROR(tls::Handshake(conn), kUnavailable, "unsupported protocol");
  });
}

TEST(TlsInteropTest, ServesCurl) {
  const std::string body(1'000'000, 'x');
  const std::string curl = "curl -sS --noproxy '*' --cacert ca.pem https://127.0.0.1:$port/";
  EXPECT_TRUE(body == Against(Showing("server"), curl, [&](const Conn& conn) {
                net::BufReader reader(conn);
                while (!Must(reader.ReadLine()).empty()) {
                }
                EXPECT_OK(conn.WriteBuffers({"HTTP/1.0 200 OK\r\n\r\n", body}));
              }));
}

TEST(TlsInteropTest, DialsOpensslsServer) {
  for (const auto& [flag, version] : {std::pair("-tls1_3", "TLSv1.3"), {"-tls1_2", "TLSv1.2"}}) {
    // It reverses the lines of one connection, and ends.
    const std::string command =
        "cd " + Pem("") +
        "; timeout 60 openssl s_server -accept 127.0.0.1:0 -naccept 1 -rev "
        "-cert other.pem -key other.key -CAfile ca.pem -Verify 2 -alpn rev " +
        flag + " 2>/dev/null </dev/null";
    FILE* server = popen(command.c_str(), "re");
    std::array<char, 256> line{};
    while (!std::string_view(line.data()).starts_with("ACCEPT ")) {
      ASSERT_NE(std::fgets(line.data(), line.size(), server), nullptr);
    }
    tls::Config config = ClientShowing("client");
    config.server_name = "www.other.test";
    config.alpn = {"rev"};
    const Conn conn = Must(tls::Dial("tcp", line.data() + sizeof("ACCEPT"), config));
    EXPECT_EQ(Must(tls::State(conn)).version, version);
    EXPECT_EQ(Must(tls::State(conn)).alpn, "rev");
    EXPECT_OK(conn.Write("goro\nCLOSE\n"));
    EXPECT_EQ(ReadToEnd(conn), "orog\n");
    EXPECT_OK(conn.Close());
    while (std::fgetc(server) != EOF) {
    }
    EXPECT_EQ(pclose(server), 0);
  }
}

}  // namespace
}  // namespace goro::test
