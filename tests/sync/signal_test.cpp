// Notify and NotifyContext.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "sync/support.hpp"

namespace goro::test {
namespace {

GORO_SUITE(SignalTest);

std::atomic<int> handled = 0;

// Installs a handler for a scope.
class Handling {
 public:
  Handling(int signal, sighandler_t handler)
      : signal_(signal), previous_(std::signal(signal, handler)) {}
  ~Handling() { std::signal(signal_, previous_); }

 private:
  int signal_;
  sighandler_t previous_;
};

sighandler_t HandlerOf(int signal) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  return current.sa_handler;
}

void Count(int /*signal*/) { ++handled; }
void Post(int signal) { kill(getpid(), signal); }

TEST_P(SignalTest, EachChannelGetsWhatItAskedFor) {
  const Chan<int> both(4);
  const Chan<int> one(4);
  const Chan<int> full;
  Notify(both, {SIGUSR1});
  Notify(both, {SIGUSR1, SIGUSR2, SIGKILL});
  Notify(full, {SIGUSR1});
  Notify(one, {SIGUSR2});
  Post(SIGUSR1);
  EXPECT_EQ(both.Recv(), SIGUSR1);
  Post(SIGUSR2);
  EXPECT_EQ(goro::Run([&] { return both.Recv(); }), SIGUSR2);
  EXPECT_EQ(one.Recv(), SIGUSR2);
  StopNotify(both);
  Post(SIGUSR2);
  EXPECT_EQ(one.Recv(), SIGUSR2);
  for (const Chan<int>& channel : {both, one, full}) StopNotify(channel);
  EXPECT_EQ(both.Len() + one.Len(), 0);
  EXPECT_EQ(HandlerOf(SIGUSR1), SIG_DFL);
}

TEST_P(SignalTest, EmptyListMeansAllButTheSchedulersAndFaults) {
  const Chan<int> channel(8);
  const sighandler_t urgent = HandlerOf(SIGURG);
  const sighandler_t fault = HandlerOf(SIGSEGV);
  Notify(channel);
  Post(SIGWINCH);
  EXPECT_EQ(channel.Recv(), SIGWINCH);
  EXPECT_EQ(HandlerOf(SIGURG), urgent);
  EXPECT_EQ(HandlerOf(SIGSEGV), fault);
  StopNotify(channel);
}

TEST_P(SignalTest, StopRestoresAnIgnoredSignal) {
  const Handling nohup(SIGHUP, SIG_IGN);
  const Chan<int> channel(1);
  Notify(channel, {SIGHUP});
  Post(SIGHUP);
  EXPECT_EQ(channel.Recv(), SIGHUP);
  StopNotify(channel);
  EXPECT_EQ(HandlerOf(SIGHUP), SIG_IGN);
}

TEST_P(SignalTest, SignalThatRacesStopGoesOneWayOrTheOther) {
  const Handling counting(SIGUSR1, Count);
  const Chan<int> channel(2);
  for (int i = 0; i < 100; ++i) {
    handled = 0;
    Notify(channel, {SIGUSR1});
    std::thread sender([] { raise(SIGUSR1); });
    if (i % 2 == 0) std::this_thread::yield();
    StopNotify(channel);
    sender.join();
    if (channel.TryRecv()) {
      EXPECT_EQ(handled, 0);
    } else {
      WaitUntil([] { return handled == 1; });
    }
  }
}

TEST_P(SignalTest, BadArgumentsPanicAndChangeNothing) {
  const Chan<int> channel(1);
  EXPECT_THAT([] { Notify(Chan<int>(nullptr), {SIGUSR1}); }, PanicsWith("using nil channel"));
  for (const int signal : {0, -1, NSIG, SIGURG, SIGSEGV}) {
    const auto notify = [&] { Notify(channel, {SIGUSR1, signal}); };
    const auto derive = [&] { (void)NotifyContext(Background(), {SIGUSR1, signal}); };
    EXPECT_THAT(notify, PanicsWith("cannot relay signal"));
    EXPECT_THAT(derive, PanicsWith("cannot relay signal"));
  }
  EXPECT_EQ(HandlerOf(SIGUSR1), SIG_DFL);
}

TEST_P(SignalTest, NotifyContextEndsOnTheSignalAndCatchesUntilStopped) {
  const ContextKey<int> key;
  const auto [ctx, stop] = NotifyContext(WithValue(Background(), key, 1), {SIGTERM});
  EXPECT_EQ(*ctx.Value(key), 1);
  EXPECT_FALSE(IsDone(ctx));
  Post(SIGTERM);
  (void)ctx.Done().Recv();
  EXPECT_EQ(ctx.Err(), absl::CancelledError("context canceled"));
  EXPECT_EQ(ctx.Cause(), absl::CancelledError("terminated signal received"));
  raise(SIGTERM);
  stop();
  EXPECT_EQ(HandlerOf(SIGTERM), SIG_DFL);
}

TEST_P(SignalTest, NotifyContextEndsWithItsParentOrAnyStop) {
  const CancelContext parent = WithCancel(Background());
  const CancelContext stopped = NotifyContext(parent.ctx, {SIGUSR1});
  InParallel(6, [&](int) {
    stopped.cancel();
    EXPECT_EQ(HandlerOf(SIGUSR1), SIG_DFL);
  });
  EXPECT_TRUE(IsDone(stopped.ctx));
  {
    const Context child = NotifyContext(parent.ctx, {SIGUSR1}).ctx;
    parent.cancel();
    EXPECT_TRUE(IsDone(child));
    EXPECT_TRUE(IsDone(NotifyContext(parent.ctx, {SIGUSR1}).ctx));
    EXPECT_NE(HandlerOf(SIGUSR1), SIG_DFL);
  }
  EXPECT_EQ(HandlerOf(SIGUSR1), SIG_DFL);
}

TEST_P(SignalTest, NotifyContextFiresThroughADescendantsDoneChannel) {
  const RecvChan<> done = WithCancel(NotifyContext(Background(), {SIGUSR1}).ctx).ctx.Done();
  Post(SIGUSR1);
  EXPECT_EQ(done.Recv(), std::nullopt);
}

TEST(SignalDeathTest, DefaultActionReturnsAfterStop) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((NotifyContext(Background(), {SIGTERM}).cancel(), raise(SIGTERM)),
              testing::KilledBySignal(SIGTERM), "");
}

TEST(SignalDeathTest, SignalArrivesThoughTheProgramBlocksIt) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto program = [] {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    const Chan<int> channel(1);
    Notify(channel, {SIGUSR1});
    Post(SIGUSR1);
    std::_Exit(*channel.Recv());
  };
  EXPECT_EXIT(program(), testing::ExitedWithCode(SIGUSR1), "");
}

TEST(SignalDeathTest, SignalForAClosedChannelIsFatal) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Chan<int> channel(1);
  EXPECT_DEATH((Notify(channel, {SIGUSR1}), channel.Close(), raise(SIGUSR1), StopNotify(channel)),
               "call StopNotify before Close");
}

}  // namespace
}  // namespace goro::test
