// What the server puts on the wire for what a client sends.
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

GORO_SUITE(ServerTest);

std::string Line(const std::string& start, const std::string& fields = "") {
  return start + " HTTP/1.1\r\nHost: h\r\n" + fields + "\r\n";
}
std::string Last(const std::string& start, const std::string& fields = "") {
  return Line(start, fields + "Connection: close\r\n");
}
const std::string kChunked = "Transfer-Encoding: chunked\r\n";

// All that a server with `handler` sends for `request`, until it closes.
std::string Reply(const Handler& handler, const std::string& request) {
  const TestServer server(handler);
  return Peer(server).Send(request).Rest();
}

void SayPath(W w, R r) { w.Write("[" + r.Path() + "]"); }

TEST_P(ServerTest, DescribesTheRequest) {
  const auto handler = [](W w, R r) {
    w.Write(r.Method() + "|" + r.URL() + "|" + r.Path() + "|" + r.Query("q") + "|" + r.Host() +
            "|" + r.Header().Get("x-a") + "|" + r.Proto() + "|" + r.RemoteAddr().Host());
  };
  EXPECT_THAT(Reply(handler, Last("PURGE /a%20b|{?q=1+2&q=3", "X-A: \t one\r\n  two \r\n")),
              EndsWith("PURGE|/a%20b|{?q=1+2&q=3|/a b|{|1 2|h|one two|HTTP/1.1|127.0.0.1"));
  EXPECT_THAT(Reply(handler, Last("GET http://proxied:81?q=x")),
              EndsWith("GET|http://proxied:81?q=x|/|x|proxied:81||HTTP/1.1|127.0.0.1"));
  EXPECT_THAT(Reply(handler, "\r\n\nGET /lf HTTP/1.0\nx-a:b\n\n"),
              EndsWith("GET|/lf|/lf|||b|HTTP/1.0|127.0.0.1"));
}

TEST_P(ServerTest, FramesASmallResponseByLength) {
  const auto handler = [](W w, R) {
    w.Header().Set("x-early", "1");
    w.WriteHeader(201);
    w.Header().Set("X-Late", "1");
    w.Write("te");
    w.Write("xt");
  };
  EXPECT_EQ(Reply(handler, Last("GET /")),
            "HTTP/1.1 201 Created\r\nX-Early: 1\r\nContent-Type: text/plain; charset=utf-8\r\n"
            "Content-Length: 4\r\nConnection: close\r\n\r\ntext");
}

TEST_P(ServerTest, SendsTodaysDate) {
  const TestServer server(SayPath);
  const auto now = [] {
    std::string text(29, '\0');
    const std::time_t time = std::time(nullptr);
    std::tm parts{};
    std::strftime(text.data(), 30, "%a, %d %b %Y %T GMT", gmtime_r(&time, &parts));
    return text;
  };
  std::string before;
  std::string sent;
  do {
    before = now();
    sent = Must(Client().Get(server.Url())).Header().Get("Date");
  } while (before != now());
  EXPECT_EQ(sent, before);
}

TEST_P(ServerTest, GuessesAMissingContentType) {
  const TestServer server(Echo);
  const Client client;
  for (const auto& [body, type] : std::vector<std::pair<std::string, std::string>>{
           {"\n<!DOCTYPE html>", "text/html; charset=utf-8"},
           {"<item>", "text/plain; charset=utf-8"},
           {"\x89PNG\r\n\x1a\n", "image/png"},
           {"\x01\x02", "application/octet-stream"},
           {"", ""}}) {
    EXPECT_EQ(Must(client.Post(server.Url(), "a/b", body)).Header().Get("Content-Type"), type);
  }
}

TEST_P(ServerTest, StreamsFlushedPiecesAndTrailers) {
  const Chan<> go_on;
  const TestServer server([&](W w, R) {
    w.Write("first");
    w.Flush();
    go_on.Recv();
    w.Write("");
    w.Write("0123456789");
    w.Trailer().Set("Checksum", "7");
  });
  Peer peer(server);
  EXPECT_THAT(peer.Send(Last("GET /")).Head(), HasSubstr(kChunked));
  EXPECT_EQ(peer.Until("first\r\n"), "5\r\nfirst\r\n");
  go_on.Send();
  EXPECT_EQ(peer.Rest(), "a\r\n0123456789\r\n0\r\nChecksum: 7\r\n\r\n");
}

TEST_P(ServerTest, OmitsTheBodyForHeadAndBodilessStatuses) {
  const TestServer server([](W w, R r) {
    w.WriteHeader(std::stoi(r.Query("code")));
    EXPECT_EQ(w.Write(std::string(std::stoi(r.Query("size")), 'x')).ok(), w.StatusCode() == 200);
  });
  Peer peer(server);
  EXPECT_THAT(peer.Send(Line("HEAD /?code=200&size=5")).Head(), HasSubstr("Content-Length: 5\r\n"));
  EXPECT_THAT(peer.Send(Line("HEAD /?code=200&size=99999")).Head(), StartsWith("HTTP/1.1 200"));
  EXPECT_EQ(peer.Send(Line("GET /?code=204&size=5")).Head(), "HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_EQ(peer.Send(Last("GET /?code=304&size=5")).Rest(),
            "HTTP/1.1 304 Not Modified\r\nConnection: close\r\n\r\n");
}

TEST_P(ServerTest, SpeaksHttp10) {
  const TestServer server([](W w, R r) {
    SayPath(w, r);
    if (r.Path() == "/stream") w.Flush();
  });
  EXPECT_THAT(Peer(server).Send("GET / HTTP/1.0\r\n\r\n").Rest(), StartsWith("HTTP/1.0 200 OK"));
  Peer peer(server);
  EXPECT_THAT(peer.Send("GET /a HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n").Until("[/a]"),
              HasSubstr("Connection: keep-alive\r\n"));
  EXPECT_THAT(peer.Send("GET /stream HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").Rest(),
              AllOf(Not(HasSubstr("chunked")), EndsWith("Connection: close\r\n\r\n[/stream]")));
}

TEST_P(ServerTest, AnswersPipelinedRequestsInOrder) {
  const TestServer server(
      [](W w, R r) { w.Write("[" + r.Path() + Must(r.Body().ReadAll()) + "]"); });
  Peer peer(server);
  std::string batch;
  for (int i = 0; i < 1000; ++i) {
    const std::string path = "/" + std::to_string(i);
    batch += i % 400 == 7   ? Line("POST " + path, "Content-Length: 1\r\n") + "!\r\n"
             : i % 400 == 9 ? Line("POST " + path, kChunked) + "1\r\n!\r\n0\r\n\r\n"
                            : Line("GET " + path);
  }
  peer.Send(batch);
  for (int i = 0; i < 1000; ++i) {
    const bool posted = i % 400 == 7 || i % 400 == 9;
    ASSERT_THAT(peer.Until("]"), EndsWith("[/" + std::to_string(i) + (posted ? "!]" : "]")));
  }
}

TEST_P(ServerTest, DoesNotHoldAResponseBehindASlowOrPartialRequest) {
  const Chan<> go_on;
  const TestServer server([&](W w, R r) {
    if (r.Path() == "/slow") go_on.Recv();
    SayPath(w, r);
  });
  Peer peer(server);
  peer.Send(Line("GET /a") + Line("GET /slow") + Line("GET /slow") + "GET /b HT");
  EXPECT_THAT(peer.Until("]"), EndsWith("[/a]"));
  for (int i = 0; i < 2; ++i) {
    go_on.Send();
    EXPECT_THAT(peer.Until("]"), EndsWith("[/slow]"));
  }
  EXPECT_THAT(peer.Send("TP/1.0\r\n\r\n").Rest(), EndsWith("[/b]"));
}

TEST_P(ServerTest, ReadsARequestHoweverItIsSplit) {
  const std::string request =
      Last("POST /", kChunked) + "3;a=\"b\"\r\nabc\r\nA\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n";
  // Each write to a Pipe is a separate read at its other end.
  class PipeListener : public net::ListenerImpl {
   public:
    explicit PipeListener(Chan<net::Conn> conns) : conns_(std::move(conns)) {}
    absl::StatusOr<net::Conn> Accept() override {
      if (std::optional<net::Conn> conn = conns_.Recv()) return *conn;
      return absl::CancelledError("no more");
    }
    absl::Status Close() override { return absl::OkStatus(); }
    net::Addr Addr() override { return {}; }

   private:
    Chan<net::Conn> conns_;
  };
  const Chan<net::Conn> conns;
  const Server server([](W w, R r) {
    w.Write(Must(r.Body().ReadAll()));
    w.Write(r.Body().Trailer().Get("Sum") + r.Header().Get("Sum"));
  });
  ErrGroup serving;
  serving.Go([&] { return server.Serve(net::Listener::Make<PipeListener>(conns)); });
  for (size_t step = 1; step <= request.size(); ++step) {
    const auto [ours, theirs] = net::Pipe();
    conns.Send(theirs);
    Peer peer(ours);
    for (size_t at = 0; at < request.size(); at += step) peer.Send(request.substr(at, step));
    EXPECT_THAT(peer.Rest(), EndsWith("\r\n\r\nabc01234567891")) << step;
  }
  conns.Close();
  EXPECT_EQ(serving.Wait(), absl::CancelledError("no more"));
}

TEST_P(ServerTest, RejectsMalformedRequestsAndCloses) {
  const TestServer server([](W w, R r) { w.Write(r.Body().ReadAll().ok() ? "accepted" : ""); });
  const std::vector<std::pair<int, std::string>> cases = {
      {400, "nonsense\r\n"},
      {400, "\x16\x03\x01"},
      {400, "GET /\r\n\r\n"},
      {400, Line("GET  /")},
      {400, Line("GET /a b")},
      {400, Line("GET relative")},
      {400, Line("GET *")},
      {400, Line("GET /%zz")},
      {400, "GET / HTTP/1.1\r\n\r\n"},
      {400, "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n"},
      {400, "GET / HTTP/1.1\r\n Host: h\r\n\r\n"},
      {400, Line("GET /", "Host: again\r\n")},
      {400, Line("GET /", "Name : value\r\n")},
      {400, Line("GET /", "no colon\r\n")},
      {400, Line("GET /", "A: b\rc\r\n")},
      {400, Line("GET /", std::string("A: b\0c\r\n", 8))},
      {400, Line("POST /", "Content-Length: 1\r\nContent-Length: 2\r\n")},
      {400, Line("POST /", "Content-Length: -1\r\n")},
      {400, Line("POST /", "Content-Length: +1\r\n")},
      {400, Line("POST /", "Content-Length:\r\n")},
      {400, Line("POST /", "Content-Length: 9223372036854775808\r\n")},
      {400, Line("POST /", "Content-Length: 1\r\n" + kChunked)},
      {400, Line("POST /", kChunked + "Content-Length: 1\r\n")},
      {400, Line("POST /", "Transfer-Encoding: identity\r\nContent-Length: 1\r\n")},
      {400, Line("POST /", kChunked + kChunked)},
      {400, "POST / HTTP/1.0\r\n" + kChunked + "\r\n0\r\n\r\n"},
      {400, Line("POST /", kChunked) + "x\r\n"},
      {400, Line("POST /", kChunked) + "1\r\nab\r\n0\r\n\r\n"},
      {400, Line("POST /", kChunked) + "1\na\r\n0\r\n\r\n"},
      {400, Line("POST /", kChunked) + "1;a=\"\n\"\r\na\r\n0\r\n\r\n"},
      {400, Line("POST /", kChunked) + "10000000000000000\r\n"},
      {400, Line("POST /", kChunked) + "1;" + std::string(100'000, 'e')},
      {400, Line("POST /", kChunked) + "0\r\nA: " + std::string(100'000, 'e')},
      {417, Line("POST /", "Expect: miracles\r\n")},
      {501, Line("POST /", "Transfer-Encoding: gzip\r\n")},
      {501, Line("POST /", "Transfer-Encoding: gzip, chunked\r\n")},
      {505, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"},
  };
  for (const auto& [code, request] : cases) {
    SCOPED_TRACE(testing::PrintToString(request.substr(0, 100)));
    const std::string expected = "HTTP/1.1 " + std::to_string(code);
    EXPECT_THAT(Peer(server).Send(request).Rest(),
                AllOf(StartsWith(expected), HasSubstr("Connection: close\r\n")));
    EXPECT_THAT(Peer(server).Send(request + Line("GET /")).Rest(), Not(HasSubstr("accepted")));
  }
}

TEST_P(ServerTest, LimitsTheHeader) {
  const auto of_size = [](size_t size) {
    return Last("GET /", "A: " + std::string(size - Last("GET /", "A: \r\n").size(), 'a') + "\r\n");
  };
  EXPECT_THAT(Reply(SayPath, of_size(1 << 20)), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(Reply(SayPath, of_size((1 << 20) + 1)), StartsWith("HTTP/1.1 431"));
  const TestServer server(SayPath, {.max_header_bytes = 100, .max_fields = 3});
  for (const std::string& request : {of_size(101), std::string(100, 'G'), Last("GET /?a&b&c&d"),
                                     Last("GET /", "A: 1\r\nB: 2\r\n")}) {
    EXPECT_THAT(Peer(server).Send(request).Rest(), StartsWith("HTTP/1.1 431")) << request;
  }
  EXPECT_THAT(Peer(server).Send(of_size(100)).Rest(), StartsWith("HTTP/1.1 200"));
}

TEST_P(ServerTest, KeepsLineEndsOutOfTheHeader) {
  const TestServer server([](W w, R r) {
    w.Header().Set("X-Echo", r.Query("q"));
    w.Header().Set(r.Query("q"), "1");
    w.Trailer().Set("X-After", r.Query("q"));
    Redirect(w, r, "/to/" + r.Query("q"), kStatusFound);
  });
  EXPECT_EQ(Peer(server).Send(Last("GET /?q=a%0D%0AEvil:%00")).Rest(),
            "HTTP/1.1 302 Found\r\nX-Echo: a  Evil: \r\nLocation: /to/a%0D%0AEvil:%00\r\n" +
                kChunked + "Connection: close\r\n\r\n0\r\nX-After: a  Evil: \r\n\r\n");
  EXPECT_THAT(*server.log().Recv(), EndsWith(R"(invalid header name "A\r\nevil:\x00")"));
}

TEST_P(ServerTest, HoldsAHandlerToItsContentLength) {
  const TestServer server([](W w, R r) {
    w.Header().Set("Content-Length", r.Query("n"));
    w.Header().Set("Transfer-Encoding", "chunked");
    EXPECT_TRUE(w.Write("ab").ok());
    EXPECT_TRUE(absl::IsFailedPrecondition(w.Write("too much")));
  });
  Peer peer(server);
  EXPECT_THAT(peer.Send(Line("GET /?n=2")).Until("\nab"), Not(HasSubstr("chunked")));
  EXPECT_THAT(peer.Send(Line("GET /?n=3")).Rest(), EndsWith("Connection: close\r\n\r\nab"));
  EXPECT_THAT(*server.log().Recv(), HasSubstr("does not match its Content-Length"));
}

TEST_P(ServerTest, ClosesWhenTheHandlerSaysSo) {
  const auto handler = [](W w, R) { w.Header().Set("Connection", "Close"); };
  EXPECT_EQ(Reply(handler, Line("GET /") + Line("GET /")),
            "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
}

TEST_P(ServerTest, SendsContinueOnlyWhenTheBodyIsWanted) {
  const TestServer server([](W w, R r) {
    const absl::StatusOr<std::string> body = r.Body().ReadAll(5);
    body.ok() ? void(w.Write(*body)) : w.WriteHeader(kStatusRequestEntityTooLarge);
  });
  Peer peer(server);
  EXPECT_EQ(peer.Send(Line("PUT /", "Expect: 100-Continue\r\nContent-Length: 5\r\n")).Head(),
            "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_THAT(peer.Send("hello").Until("hello"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(peer.Send(Line("PUT /", "Expect: 100-continue\r\nContent-Length: 6\r\n")).Rest(),
              AllOf(StartsWith("HTTP/1.1 413"), HasSubstr("Connection: close")));
}

TEST_P(ServerTest, SendsInformationalResponsesAhead) {
  const auto handler = [](W w, R) {
    w.Header().Set("Link", "</a>");
    w.WriteHeader(kStatusEarlyHints);
    w.WriteHeader(kStatusNoContent);
  };
  EXPECT_THAT(Reply(handler, Last("GET /")),
              StartsWith("HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 204"));
}

TEST_P(ServerTest, NeverTakesAnUnreadBodyForARequest) {
  const TestServer server(SayPath);
  const std::string inner = Line("GET /inner");
  Peer peer(server);
  peer.Send(Line("POST /a", "Content-Length: " + std::to_string(inner.size()) + "\r\n") + inner);
  EXPECT_THAT(peer.Until("]"), EndsWith("[/a]"));
  peer.Send(Line("POST /b", "Content-Length: 1000000\r\n") + inner + std::string(50'000, '\n'));
  EXPECT_THAT(peer.Rest(), EndsWith("Connection: close\r\n\r\n[/b]"));
}

TEST_P(ServerTest, ReportsABodyThatIsCutShort) {
  const TestServer server([](W w, R r) { w.Write(r.Body().ReadAll().status().ToString()); });
  for (const std::string& request :
       {Line("PUT /", "Content-Length: 5\r\n") + "abc", Line("PUT /", kChunked) + "3\r\nabc\r\n"}) {
    Peer peer(server);
    EXPECT_TRUE(peer.Send(request).conn().CloseWrite().ok());
    EXPECT_THAT(peer.Rest(), EndsWith("UNAVAILABLE: unexpected EOF"));
  }
}

TEST_P(ServerTest, AnExceptionCostsOnlyItsConnection) {
  const TestServer server([](W w, R r) {
    SayPath(w, r);
    if (r.Path() == "/throw") throw std::runtime_error("bad\nnews");
    if (r.Path() == "/late" && w.Flush().ok()) throw AbortHandler();
  });
  Peer bystander(server);
  EXPECT_THAT(Peer(server).Send(Line("GET /a") + Line("GET /throw")).Rest(), EndsWith("[/a]"));
  EXPECT_THAT(*server.log().Recv(), EndsWith(R"(the handler threw "bad\nnews")"));
  EXPECT_THAT(Text(Client().Get(server.Url("/late"))), HasSubstr("unexpected EOF"));
  EXPECT_THAT(bystander.Send(Last("GET /b")).Rest(), EndsWith("[/b]"));
  EXPECT_EQ(server.log().Len(), 0);
}

TEST_P(ServerTest, LeavesNothingOfOneRequestToTheNext) {
  const TestServer server([](W w, R r) {
    w.Write("[" + r.Query("q") + r.RawQuery() + r.PathValue("v") + r.Header().Get("A") +
            w.Header().Get("B") + r.Body().Trailer().Get("C") + r.Host() +
            std::string(r.Context().Err().message()) + "]");
    r.Body().ReadAll().IgnoreError();
    r.Body().Close();
    r.SetPathValue("v", "stale");
    r.SetContext(WithTimeout(r.Context(), 0ms).ctx);
    w.Header().Set("B", "stale");
    w.SetReadDeadline(Now());
  });
  Peer peer(server);
  peer.Send(Line("PUT http://x/?q=1", "A: 1\r\n" + kChunked) + "0\r\nC: 1\r\n\r\n").Until("]");
  EXPECT_THAT(peer.Send(Line("PUT /", "Content-Length: 1\r\n") + "a").Until("]"), EndsWith("[h]"));
}

TEST_P(ServerTest, HijackHandsOverTheConnectionAndWhatWasReadAhead) {
  const Chan<Hijacked> taken(1);
  const TestServer server([&](W w, R r) {
    if (r.Path() != "/up") return SayPath(w, r);
    w.Header() = {{"Connection", "Upgrade"}, {"Upgrade", "chat"}};
    w.WriteHeader(kStatusSwitchingProtocols);
    taken.Send(Must(w.Hijack()));
    EXPECT_TRUE(absl::IsFailedPrecondition(w.Write("late")));
    EXPECT_TRUE(absl::IsFailedPrecondition(w.Hijack().status()));
  });
  Peer peer(server);
  EXPECT_THAT(peer.Send(Line("GET /a") + Line("GET /up") + "\nearly ").Until("]"),
              EndsWith("[/a]"));
  EXPECT_EQ(peer.Head(),
            "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: chat\r\n\r\n");
  const Hijacked hijacked = *taken.Recv();
  EXPECT_TRUE(server.server().Shutdown(Background()).ok());
  peer.Send("late.");
  EXPECT_EQ(Peer(hijacked.conn, hijacked.buffered).Send("bye.").Until("."), "\nearly late.");
  EXPECT_EQ(peer.Until("."), "bye.");
}

TEST_P(ServerTest, AnswersConnectWithoutFramingAndOptionsByItself) {
  const auto tunnel = [](W w, R r) {
    w.WriteHeader(kStatusOK);
    Peer(Must(w.Hijack()).conn).Send(r.Host());
  };
  EXPECT_EQ(Reply(tunnel, Line("CONNECT far:443")), "HTTP/1.1 200 OK\r\n\r\nfar:443");
  EXPECT_THAT(Reply(tunnel, Last("OPTIONS *")), HasSubstr("200 OK\r\nContent-Length: 0\r\n"));
}

}  // namespace
}  // namespace goro::http::test
