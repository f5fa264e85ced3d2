// The client, against our own server and against scripted ones.
#include <cerrno>
#include <set>
#include <vector>

#include "http_fixture.hpp"

namespace goro::http::test {
namespace {

using std::chrono_literals::operator""ms;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

GORO_SUITE(ClientTest);

constexpr std::string_view kOk = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

// A server that the test plays by hand, while the client runs on another goroutine.
class Script {
 public:
  explicit Script(ClientOptions options = {}) : client_(std::move(options)) {}

  [[nodiscard]] std::string Url(const std::string& path = "/") const {
    return "http://" + listener_.Addr().String() + path;
  }
  void Start(Request request) const {
    Go([client = client_, results = results_, request = std::move(request)] {
      results.Send(client.Do(request));
    });
  }
  [[nodiscard]] const Client& client() const { return client_; }
  [[nodiscard]] Peer Accept() const { return Peer(Must(listener_.Accept())); }
  [[nodiscard]] absl::StatusOr<Response> Result() const { return *results_.Recv(); }

  // Completes one request, and returns the connection that is then in the pool.
  [[nodiscard]] Peer Warm() const {
    Start({"GET", Url()});
    Peer peer = Accept();
    peer.Head();
    peer.Send(kOk);
    EXPECT_EQ(Text(Result()), "ok");
    return peer;
  }

 private:
  const net::Listener listener_ = Must(net::Listen("tcp", "127.0.0.1:0"));
  const Client client_;
  const Chan<absl::StatusOr<Response>> results_{1};
};

void SayPort(W w, R r) { w.Write(std::to_string(r.RemoteAddr().Port())); }

Body Endless() {
  return Body::FromFunction([](std::span<char> buffer) { return buffer.size(); });
}

TEST_P(ClientTest, WritesTheRequest) {
  const Script script;
  Request request("POST", " HTTP://u%40:p@" + script.Url("/a b/%2F?q=[1]|%#f").substr(7), "data");
  request.Header() = {{"x-a", "1"}, {"Content-Length", "99"}, {"Host", "other"}};
  script.Start(std::move(request));
  Peer peer = script.Accept();
  EXPECT_EQ(peer.Until("data"),
            "POST /a%20b/%2F?q=%5B1%5D%7C%25 HTTP/1.1\r\nHost: other\r\nUser-Agent: goro\r\n"
            "Authorization: Basic dUA6cA==\r\nX-A: 1\r\nContent-Length: 4\r\n\r\ndata");
  peer.Send("HTTP/1.1 404 Nope\r\nx-b: 2\r\nContent-Length: 0\r\n\r\n");
  const Response response = Must(script.Result());
  EXPECT_EQ(response.StatusCode(), 404);
  EXPECT_EQ(response.Header().Get("X-B"), "2");
  EXPECT_THAT(response.URL(), Not(HasSubstr("@")));
}

TEST_P(ClientTest, RefusesABadRequestBeforeDialling) {
  const Client client({.dial = [](const Context&, std::string_view) -> absl::StatusOr<net::Conn> {
    return absl::InternalError("dialled");
  }});
  for (const char* url : {"", "localhost/a", "ftp://localhost/", "http:///a", "http://localhost:0/",
                          "http://u:secret@localhost:65536/", "http://localhost/a\r\nB: c"}) {
    EXPECT_THAT(Text(client.Get(url)), AllOf(StartsWith("INVALID"), Not(HasSubstr("secret"))))
        << url;
  }
  EXPECT_THAT(Text(client.Do({"GET /", "http://localhost"})), HasSubstr("invalid method"));
  for (const Header& header : {Header{{"A", "b\r\nC: d"}}, {{"A B", "c"}}, {{"Host", "a b"}}}) {
    Request request("GET", "http://localhost");
    request.Header() = header;
    EXPECT_TRUE(absl::IsInvalidArgument(client.Do(request).status()));
  }
}

TEST_P(ClientTest, SaysWhyItCouldNotConnect) {
  const std::string url = Script().Url();
  const absl::Status status = Get(url).status();
  EXPECT_THAT(status.ToString(), StartsWith("UNAVAILABLE: GET \"" + url + "\": dial tcp"));
  EXPECT_EQ(net::Errno(status), ECONNREFUSED);
}

TEST_P(ClientTest, ReadsEachKindOfResponse) {
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string chunked = ok + "Transfer-Encoding: chunked\r\n\r\n";
  const std::vector<std::pair<std::string, testing::Matcher<std::string>>> cases = {
      {"HTTP/1.0 200 OK\r\n\r\nto the end", "to the end"},
      {"HTTP/1.1 200\nContent-Length: 2\n\nab and more", "ab"},
      {chunked + "1\r\na\r\n1;x\r\nb\r\n0\r\n\r\n", "ab"},
      {"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n\r\n" + std::string(kOk), "ok"},
      {"HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", ""},
      {"", EndsWith("unexpected EOF")},
      {ok, EndsWith("unexpected EOF")},
      {ok + "Content-Length: 5\r\n\r\nab", EndsWith("unexpected EOF")},
      {chunked + "1\r\na\r\n", EndsWith("unexpected EOF")},
      {chunked + "z\r\n", HasSubstr("malformed")},
      {"SSH-2.0-server\r\n", HasSubstr("malformed")},
      {ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", HasSubstr("malformed")},
      {ok + "A: " + std::string(1000, 'a'), HasSubstr("header larger than 1000 bytes")},
      {ok + "Content-Length: 33554433\r\n\r\n", HasSubstr("body larger than 33554432 bytes")},
  };
  for (const auto& [response, expected] : cases) {
    const Script script({.max_header_bytes = 1000});
    script.Start({"GET", script.Url()});
    Peer peer = script.Accept();
    peer.Head();
    EXPECT_TRUE(peer.Send(response).conn().Close().ok());
    EXPECT_THAT(Text(script.Result()), expected) << response;
  }
}

TEST_P(ClientTest, ReusesAConnectionOnlyWhenItsResponseIsComplete) {
  const TestServer server([](W w, R r) {
    SayPort(w, r);
    if (r.Path() == "/endless" && w.Flush().ok()) r.Context().Done().Recv();
  });
  const Client client;
  const std::string port = Text(client.Get(server.Url()));
  EXPECT_EQ(Must(client.Head(server.Url())).Header().Get("Content-Length"), "5");
  EXPECT_TRUE(client.Get(server.Url()).ok());  // Unread, but it has all arrived.
  EXPECT_EQ(Text(client.Post(server.Url(), "a/b", "data")), port);
  EXPECT_TRUE(client.Get(server.Url("/endless")).ok());
  EXPECT_NE(Text(client.Get(server.Url())), port);
}

TEST_P(ClientTest, SharesItsPoolAmongGoroutines) {
  const TestServer server([](W w, R r) { w.Write(r.Query("n")); });
  std::atomic<int> dials = 0;
  const Client client({.dial = [&](const Context& ctx, std::string_view address) {
    ++dials;
    return net::DialContext(ctx, "tcp", address);
  }});
  WaitGroup group;
  for (int g = 0; g < 16; ++g) {
    group.Go([&, g] {
      for (int i = 0; i < 50; ++i) {
        const std::string n = std::to_string(g * 100 + i);
        EXPECT_EQ(Text(client.Get(server.Url("/?n=" + n))), n);
      }
    });
  }
  group.Wait();
  EXPECT_LE(dials, 16);
}

TEST_P(ClientTest, ClosesIdleConnections) {
  for (const ClientOptions& options :
       {ClientOptions{.idle_timeout = 5ms}, {.max_idle_per_host = 0}, {.max_idle = 0}}) {
    EXPECT_EQ(Script(options).Warm().Rest(), "");
  }
  const Script script;
  Peer leaving = script.Warm();
  EXPECT_TRUE(leaving.conn().CloseWrite().ok());
  EXPECT_EQ(leaving.Rest(), "");
  Peer dismissed = script.Warm();
  script.client().CloseIdleConnections();
  EXPECT_EQ(dismissed.Rest(), "");
  Peer outliving = Script().Warm();
  EXPECT_EQ(outliving.Rest(), "");
}

TEST_P(ClientTest, ReplacesAPooledConnectionThatDiesUnderARequestIfThatIsSafe) {
  const Script script;
  for (const std::string method : {"POST", "GET"}) {
    Peer pooled = script.Warm();
    script.Start({method, script.Url()});
    pooled.Head();
    EXPECT_TRUE(pooled.conn().Close().ok());
    if (method == "POST") {
      EXPECT_TRUE(absl::IsUnavailable(script.Result().status()));
      continue;
    }
    Peer fresh = script.Accept();
    fresh.Head();
    fresh.Send(kOk);
    EXPECT_EQ(Text(script.Result()), "ok");
  }
}

TEST_P(ClientTest, NeverPostsOnAConnectionThatTheServerHasGivenUp) {
  for (const bool closes : {true, false}) {
    const Script script;
    Peer pooled = script.Warm();
    closes ? pooled.conn().Close().IgnoreError() : void(pooled.Send("HTTP/1.1 408 Late\r\n\r\n"));
    script.Start({"POST", script.Url(), "data"});
    Peer fresh = script.Accept();
    fresh.Until("data");
    fresh.Send(kOk);
    EXPECT_EQ(Text(script.Result()), "ok");
  }
}

TEST_P(ClientTest, FollowsRedirectsAsTheirStatusSays) {
  const TestServer server([](W w, R r) {
    if (r.Query().Has("code")) return Redirect(w, r, "../to?x=1", std::stoi(r.Query("code")));
    w.Write(r.Method() + " " + r.Header().Get("Content-Type") + Must(r.Body().ReadAll()));
  });
  const Client client;
  const auto post = [&](const std::string& code, Body body) {
    return client.Post(server.Url("/a/b/c?code=" + code), "a/b;", std::move(body));
  };
  for (const char* code : {"301", "302", "303"}) EXPECT_EQ(Text(post(code, "data")), "GET ");
  for (const char* code : {"307", "308"}) EXPECT_EQ(Text(post(code, "data")), "POST a/b;data");
  EXPECT_EQ(Must(post("302", "")).URL(), server.Url("/a/to?x=1"));
  EXPECT_EQ(Must(post("307", Endless())).StatusCode(), 307);
  EXPECT_EQ(Must(Client({.follow_redirects = false}).Get(server.Url("/?code=302"))).StatusCode(),
            302);
}

TEST_P(ClientTest, DropsCredentialsWhenARedirectLeavesTheOrigin) {
  const auto handler = [](W w, R r) {
    if (r.Query().Has("to")) return Redirect(w, r, r.Query("to"), kStatusFound);
    w.Write(r.Header().Get("Authorization") + r.Header().Get("Cookie") + r.Header().Get("X-Kept"));
  };
  const TestServer home(handler);
  const TestServer away(handler);
  const Client client;
  const auto ask = [&](const std::string& to) {
    Request request("GET", "http://u:p@" + home.address() + "/?to=" + QueryEscape(to));
    request.Header() = {{"Cookie", ";c"}, {"X-Kept", ";k"}};
    const std::string by_url = Text(client.Do(request));
    request.SetBasicAuth("u", "p");
    EXPECT_EQ(Text(client.Do(request)), by_url);
    return by_url;
  };
  EXPECT_EQ(ask("/"), "Basic dTpw;c;k");
  EXPECT_EQ(ask(away.Url()), ";k");
  EXPECT_EQ(ask(away.Url("/?to=" + home.Url())), ";k");
  EXPECT_THAT(ask("file:///none"), HasSubstr("unsupported protocol scheme"));
}

TEST_P(ClientTest, StopsARedirectLoop) {
  std::atomic<int> requests = 0;
  const TestServer server(
      [&](W w, R r) { Redirect(w, r, std::to_string(++requests), kStatusFound); });
  EXPECT_THAT(Text(Client().Get(server.Url())), EndsWith("stopped after 10 redirects"));
  EXPECT_EQ(requests, 11);
}

TEST_P(ClientTest, AContextEndsTheWaitForTheHeaderOrTheBody) {
  for (const bool in_body : {false, true}) {
    const Script script;
    const CancelContext context = WithCancel(Background());
    script.Start({context.ctx, "POST", script.Url(), Body::FromChan(Chan<std::string>())});
    Peer peer = script.Accept();
    peer.Head();
    if (in_body) {
      peer.Send(kOk.substr(0, kOk.size() - 1));
      const absl::StatusOr<Response> response = script.Result();
      AfterFunc(2ms, context.cancel);
      EXPECT_EQ(Text(response), "CANCELLED: context canceled");
    } else {
      context.cancel();
      EXPECT_THAT(Text(script.Result()), EndsWith("context canceled"));
    }
    EXPECT_EQ(peer.Rest(), "");
  }
}

TEST_P(ClientTest, CancellingAfterTheResponseLeavesThePooledConnectionAlone) {
  const TestServer server(SayPort);
  const Client client;
  std::set<std::string> ports;
  for (int i = 0; i < 20; ++i) {
    const CancelContext context = WithCancel(Background());
    const absl::StatusOr<Response> response = client.Do({context.ctx, "GET", server.Url()});
    ports.insert(Text(response));
    context.cancel();
    response->Body().Close();
  }
  EXPECT_EQ(ports.size(), 1);
}

TEST_P(ClientTest, EachTimeoutEndsItsWait) {
  const Script silent;
  const auto hang = [](const Context& ctx, std::string_view) -> absl::StatusOr<net::Conn> {
    ctx.Done().Recv();
    return ctx.Err();
  };
  for (const ClientOptions& options : {ClientOptions{.timeout = 10ms},
                                       {.response_header_timeout = 10ms},
                                       {.dial_timeout = 10ms, .dial = hang}}) {
    EXPECT_THAT(Text(Client(options).Get(silent.Url())), StartsWith("DEADLINE_EXCEEDED"));
  }
  EXPECT_THAT(Text(Client({.stall_timeout = 10ms}).Post(silent.Url(), "a/b", Endless())),
              StartsWith("DEADLINE_EXCEEDED"));
}

TEST_P(ClientTest, ABodyMayBeQuietOnlyWhileTheRequestIsGoingOut) {
  const TestServer server([](W w, R r) {
    w.Flush();
    r.Context().Done().Recv();
  });
  const Chan<std::string> pieces;
  const Response response =
      Must(Client({.stall_timeout = 50ms}).Post(server.Url(), "a/b", Body::FromChan(pieces)));
  AfterFunc(120ms, [pieces] { pieces.Close(); });
  EXPECT_TRUE(absl::IsDeadlineExceeded(response.Body().ReadAll().status()));
  EXPECT_EQ(Select(Recv(pieces), Default()), 0);
}

TEST_P(ClientTest, StreamsBothWaysAtOnce) {
  const TestServer server([](W w, R r) {
    w.Flush();
    for (char c = 0; r.Body().Read({&c, 1}).value_or(0) == 1; w.Flush()) w.Write({&c, 1});
    w.Trailer().Set("End", "yes");
  });
  const Chan<std::string> pieces;
  const Response response = Must(Client().Post(server.Url(), "a/b", Body::FromChan(pieces)));
  for (const std::string piece : {"one", "", "three"}) {
    pieces.Send(piece);
    std::string echoed(piece.size(), '\0');
    EXPECT_TRUE(net::ReadFull(response.Body(), echoed).ok());
    EXPECT_EQ(echoed, piece);
  }
  pieces.Close();
  EXPECT_EQ(Must(response.Body().ReadAll()), "");
  EXPECT_EQ(response.Body().Trailer().Get("End"), "yes");
}

TEST_P(ClientTest, RelaysABodyLargerThanTheSocketsHold) {
  const TestServer origin(Echo);
  const Client client;
  const TestServer proxy([&](W w, R r) {
    const Response response =
        Must(client.Do({r.Context(), "PUT", origin.Url(), std::move(r.Body())}));
    std::string buffer(10'000, '\0');
    while (const size_t size = Must(response.Body().Read(buffer))) w.Write({buffer.data(), size});
  });
  const std::string text = Noise(size_t{8} << 20);
  EXPECT_TRUE(Text(client.Post(proxy.Url(), "a/b", text)) == text);
}

TEST_P(ClientTest, GetsAnEarlyRefusalOfAnUpload) {
  const TestServer server([](W w, R) { Error(w, "no", kStatusRequestEntityTooLarge); });
  EXPECT_EQ(Text(Client().Post(server.Url(), "a/b", Endless())), "no\n");
}

TEST_P(ClientTest, WaitsForContinueIfAskedTo) {
  const TestServer server([](W w, R r) { r.Path() == "/" ? Echo(w, r) : NotFound(w, r); });
  for (const bool wanted : {true, false}) {
    bool read = false;
    Request request("PUT", server.Url(wanted ? "/" : "/no"),
                    Body::FromFunction([&](std::span<char> buffer) -> size_t {
                      buffer[0] = 'x';
                      return std::exchange(read, true) ? 0 : 1;
                    }));
    request.Header().Set("Expect", "100-continue");
    EXPECT_EQ(Text(Client().Do(request)), wanted ? "x" : "404 page not found\n");
    EXPECT_EQ(read, wanted);
  }
}

TEST_P(ClientTest, AFailedBodyFailsTheRequestAtBothEnds) {
  const TestServer server([](W, R r) { EXPECT_FALSE(r.Body().ReadAll().ok()); });
  const auto post = [&](Body body) { return Text(Post(server.Url(), "a/b", std::move(body))); };
  const auto text = [](uint64_t declared) {
    return Body::FromFunction(
        [body = Body("abc")](std::span<char> buffer) { return body.Read(buffer); }, declared);
  };
  EXPECT_THAT(post(text(2)), EndsWith("longer than the declared 2 bytes"));
  EXPECT_THAT(post(text(4)), EndsWith("shorter than the declared 4 bytes"));
  EXPECT_THAT(post(Body::FromFunction([](auto) { return absl::DataLossError("disk"); })),
              AllOf(StartsWith("DATA_LOSS"), EndsWith("disk")));
  EXPECT_THAT(post(Body::FromFunction([](auto) -> size_t { throw std::runtime_error("oops"); })),
              HasSubstr("oops"));
}

TEST_P(ClientTest, HandsOverAnUpgradedConnection) {
  const Script script;
  script.Start({"GET", script.Url()});
  Peer peer = script.Accept();
  peer.Head();
  peer.Send("HTTP/1.1 101 Switching Protocols\r\nUpgrade: chat\r\n\r\nhello.");
  const Hijacked hijacked = Must(Must(script.Result()).Hijack());
  EXPECT_EQ(Peer(hijacked.conn, hijacked.buffered).Send("bye.").Until("."), "hello.");
  EXPECT_EQ(peer.Until("."), "bye.");
}

}  // namespace
}  // namespace goro::http::test
