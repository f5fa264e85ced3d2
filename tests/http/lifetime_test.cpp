// When requests, connections and servers end: contexts, timeouts and shutdown.
#include "http_fixture.hpp"

namespace goro::http::test {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;
using testing::EndsWith;
using testing::HasSubstr;

GORO_SUITE(LifetimeTest);

constexpr std::string_view kGet = "GET / HTTP/1.1\r\nHost: h\r\n\r\n";
constexpr std::string_view kPartialPut =
    "PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nabc";

void SayDone(W w, R /*r*/) { w.Write("done"); }

TEST_P(LifetimeTest, ContextEndsWhenTheClientGoes) {
  const Chan<> started;
  const Chan<absl::Status> ended;
  const TestServer server([&](W, R r) {
    const Context ctx = r.Context();
    EXPECT_TRUE(ctx.Err().ok());
    started.Send();
    ctx.Done().Recv();
    ended.Send(ctx.Err());
  });
  for (const std::string_view request : {kGet, kPartialPut}) {
    Peer peer(server);
    peer.Send(request);
    started.Recv();
    EXPECT_TRUE(peer.conn().Close().ok());
    EXPECT_TRUE(absl::IsCancelled(*ended.Recv()));
  }
}

TEST_P(LifetimeTest, ContextIsOneForAllGoroutinesAndEndsWithTheHandler) {
  static const ContextKey<int> key;
  const Chan<Context> seen(8);
  const TestServer server(
      [&](W w, R r) {
        WaitGroup group;
        for (int i = 0; i < 8; ++i) group.Go([&] { seen.Send(r.Context()); });
        group.Wait();
        SayDone(w, r);
      },
      {.base_context = WithValue(Background(), key, 7)});
  Peer peer(server);
  peer.Send(kGet).Until("done");
  const Context ctx = *seen.Recv();
  while (const std::optional<Context> other = seen.TryRecv()) EXPECT_TRUE(*other == ctx);
  EXPECT_EQ(*ctx.Value(key), 7);
  EXPECT_TRUE(absl::IsCancelled(ctx.Err()));
}

TEST_P(LifetimeTest, HeaderTimeoutClosesSilentAndDrippingClients) {
  const TestServer server(SayDone, {.read_header_timeout = 30ms, .idle_timeout = 1h});
  EXPECT_EQ(Peer(server).Rest(), "");
  // Only the timeout can end this, on a first request or a later one.
  for (const std::string_view before : {std::string_view(), kGet}) {
    const Peer peer(server);
    absl::Status status = peer.conn().Write(std::string(before) + "GET /");
    while (status.ok()) {
      Sleep(2ms);
      status = peer.conn().Write("a");
    }
    EXPECT_TRUE(absl::IsUnavailable(status)) << status;
  }
}

TEST_P(LifetimeTest, IdleTimeoutClosesAQuietConnectionButNotABusyOne) {
  const TestServer server(
      [](W w, R r) {
        EXPECT_EQ(Select(Recv(r.Context().Done()), Timeout(30ms)), 1);
        SayDone(w, r);
      },
      {.read_header_timeout = 1h, .idle_timeout = 10ms});
  EXPECT_THAT(Peer(server).Send(kGet).Rest(), EndsWith("done"));
}

TEST_P(LifetimeTest, AnIdleConnectionKeepsOneGoroutine) {
  const TestServer server(SayDone);
  goro::test::WaitUntilOthersParked();
  const int64_t before = NumGoroutine();
  Peer peer(server);
  for (int i = 0; i < 10; ++i) EXPECT_THAT(peer.Send(kGet).Until("done"), EndsWith("done"));
  goro::test::WaitUntilOthersParked();
  EXPECT_EQ(NumGoroutine(), before + 1);
}

TEST_P(LifetimeTest, StallTimeoutFailsAReadOrWriteThatMakesNoProgress) {
  const Chan<absl::StatusCode> failure;
  const TestServer server(
      [&](W w, R r) {
        absl::Status status = r.Body().ReadAll().status();
        for (const std::string block(1 << 20, 'x'); status.ok();) status = w.Write(block);
        failure.Send(status.code());
      },
      {.stall_timeout = 20ms});
  for (const std::string_view request : {kGet, kPartialPut}) {
    Peer peer(server);
    peer.Send(request);
    EXPECT_EQ(failure.Recv(), absl::StatusCode::kDeadlineExceeded);
  }
}

TEST_P(LifetimeTest, AHandlerCanSetADeadlineOrCloseTheBody) {
  const TestServer server(
      [](W w, R r) {
        WaitGroup group;
        if (r.Header().Has("Close")) {
          group.Go([&] { r.Body().Close(); });
        } else {
          w.SetReadDeadline(Now() + 5ms);
        }
        w.Write(absl::StatusCodeToString(r.Body().ReadAll().status().code()) + ".");
        w.Flush();
        group.Wait();
      },
      {.stall_timeout = 1h});
  EXPECT_THAT(Peer(server).Send(kPartialPut).Until("D."), EndsWith("DEADLINE_EXCEEDED."));
  EXPECT_THAT(
      Peer(server).Send("PUT / HTTP/1.0\r\nClose: 1\r\nContent-Length: 1\r\n\r\n").Until("D."),
      EndsWith("CANCELLED."));
}

TEST_P(LifetimeTest, ShutdownFinishesRequestsAndClosesTheRest) {
  const Chan<> step;
  const TestServer server([&](W w, R r) {
    if (r.Method() == "PUT") {
      step.Send();
      w.Write(Must(r.Body().ReadAll()));
      EXPECT_TRUE(r.Context().Err().ok());
    }
    SayDone(w, r);
  });
  Peer idle(server);
  idle.Send(kGet).Until("done");
  const Chan<absl::Status> result(1);
  {
    Peer busy(server);
    busy.Send(kPartialPut);
    step.Recv();
    Go([&] { result.Send(server.server().Shutdown(Background())); });
    EXPECT_EQ(idle.Rest(), "");
    EXPECT_FALSE(net::Dial("tcp", server.address()).ok());
    EXPECT_EQ(result.Len(), 0);
    EXPECT_THAT(busy.Send("defghi").Rest(), EndsWith("Connection: close\r\n\r\nabcdefghidone"));
  }
  EXPECT_EQ(result.Recv(), absl::OkStatus());
  EXPECT_TRUE(absl::IsCancelled(server.server().ListenAndServe("127.0.0.1:0")));
}

TEST_P(LifetimeTest, ShutdownDoesNotWaitForAClientThatNeverAsks) {
  const TestServer server(SayDone, {.read_header_timeout = 1h});
  Peer silent(server);
  Peer(server).Send(kGet).Until("done");  // So the earlier one has been accepted too.
  EXPECT_TRUE(server.server().Shutdown(Background()).ok());
  EXPECT_EQ(silent.Rest(), "");
}

TEST_P(LifetimeTest, ShutdownGivesUpWithItsContextAndTheDestructorWaits) {
  const Chan<> started;
  bool returned = false;
  std::optional<Peer> peer;
  {
    const TestServer server([&](W, R r) {
      started.Send();
      r.Context().Done().Recv();
      Sleep(5ms);
      returned = true;
    });
    peer.emplace(server).Send(kGet);
    started.Recv();
    EXPECT_TRUE(
        absl::IsDeadlineExceeded(server.server().Shutdown(WithTimeout(Background(), 5ms).ctx)));
  }
  EXPECT_TRUE(returned);
  EXPECT_EQ(peer->Rest(), "");
}

TEST_P(LifetimeTest, ShutdownUnderLoadAnswersEveryRequestThatWasHandled) {
  std::atomic<int> handled = 0;
  std::atomic<int> answered = 0;
  const TestServer server([&](W w, R r) {
    ++handled;
    Gosched();
    SayDone(w, r);
  });
  WaitGroup clients;
  for (int i = 0; i < 20; ++i) {
    clients.Go([&] {
      for (const Client client; Text(client.Post(server.Url(), "a/b", "x")) == "done";) ++answered;
    });
  }
  goro::test::WaitUntil([&] { return answered > 200; });
  EXPECT_TRUE(server.server().Shutdown(Background()).ok());
  clients.Wait();
  EXPECT_EQ(handled, answered);
}

TEST_P(LifetimeTest, ReportsWhyItCannotServe) {
  const TestServer server(SayDone);
  EXPECT_THAT(ListenAndServe(server.address(), SayDone).ToString(), HasSubstr("already in use"));
  EXPECT_THAT(ListenAndServeTLS("127.0.0.1:0", {.cert_file = "/no/such.pem"}, SayDone).ToString(),
              HasSubstr("/no/such.pem"));
}

}  // namespace
}  // namespace goro::http::test
