// DumpGoroutines.
#include <alloca.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "support.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

GORO_SUITE(DumpTest);

[[gnu::noinline]] void Outer(const Chan<>& done) {
  AwaitClose(done);
  KeepFrame();
}

[[gnu::noinline]] void OtherOuter(const Chan<>& done) {
  KeepFrame();
  AwaitClose(done);
  asm volatile("nop");  // Keeps the linker from folding it into Outer.
}

[[gnu::noinline]] void Descend(int depth, const Chan<>& done) {
  depth == 0 ? AwaitClose(done) : Descend(depth - 1, done);
  KeepFrame();
}

[[gnu::noinline]] void Spin(const std::atomic<bool>& stop) {
  while (!stop.load()) KeepFrame();
}

// poll is never restarted after a signal. The allocation makes the frame need its frame pointer.
[[gnu::noinline]] int PollWithFramePointer(int fd, size_t count) {
  auto* query = static_cast<pollfd*>(alloca(count * sizeof(pollfd)));
  *query = {.fd = fd, .events = POLLIN, .revents = 0};
  return poll(query, 1, -1);
}

[[gnu::noinline]] int CallPoll(int fd) {
  volatile size_t count = 1;
  const int result = PollWithFramePointer(fd, count);
  KeepFrame();
  return result;
}

// The first dump that has `text` in it.
std::string DumpWith(std::string_view text) {
  std::string dump;
  WaitUntil([&] { return (dump = DumpGoroutines()).find(text) != std::string::npos; });
  return dump;
}

TEST_P(DumpTest, GivesIdNameReasonTimeStackAndCreator) {
  const Chan<> done;
  const int line = __LINE__ + 1;
  Go({.name = "listener"}, [done] { Outer(done); });
  WaitUntilOthersParked();
  EXPECT_THAT(
      EntryWith(DumpGoroutines(), "listener"),
      AllOf(ContainsRegex(R"(^goroutine [0-9]+ "listener" \[chan receive, [0-9.]+m?s\]:)"),
            ContainsRegex("AwaitClose.*Outer"), Not(HasSubstr("??")), Not(HasSubstr("fcontext")),
            ContainsRegex("created by .* at .*dump_test.cpp:" + std::to_string(line))));
  done.Close();
}

TEST_P(DumpTest, TheCallerComesFirstEvenOnTheSmallestStack) {
  const Chan<std::string> dumps(1);
  Go({.name = "small", .stack_size = size_t{kSanitized ? 64 : 16} << 10},
     [dumps] { dumps.Send(DumpGoroutines()); });
  EXPECT_THAT(*dumps.Recv(), ContainsRegex(R"(^goroutine [0-9]+ "small" \[running\]:)"));
  EXPECT_THAT(DumpGoroutines(),
              StartsWith("thread " + std::to_string(getpid()) + " \"main\" [running]:\n"));
}

TEST_P(DumpTest, NamesEachKindOfWait) {
  Mutex mutex;
  WaitGroup gate;
  WaitGroup all;
  const Chan<> full;
  const Chan<> done;
  mutex.Lock();
  gate.Add(1);
  all.Go([&] { const std::scoped_lock hold(mutex); });
  all.Go([&] { gate.Wait(); });
  all.Go([&] { full.Send(); });
  all.Go([&] { Select(Recv(done), Timeout(1h)); });
  WaitUntilOthersParked();
  EXPECT_THAT(DumpGoroutines(), AllOf(HasSubstr("[Mutex.Lock, "), HasSubstr("[WaitGroup.Wait, "),
                                      HasSubstr("[chan send, "), HasSubstr("[select, ")));
  mutex.Unlock();
  gate.Done();
  (void)full.Recv();
  done.Close();
  all.Wait();
}

TEST_P(DumpTest, GroupsIdenticalStacksAndOnlyThose) {
  const int count = detail::kThreadSanitizer ? 200 : kSanitized || GetParam() != 2 ? 2000 : 100'000;
  const Chan<> done;
  for (int i = 0; i < count + 3; ++i) {
    Go({.name = i == 100 ? "odd one" : ""}, i < 3 ? OtherOuter : Outer, done);
  }
  WaitUntilOthersParked();
  const std::string dump = DumpGoroutines();
  EXPECT_THAT(EntryWith(dump, std::to_string(count) + " goroutines [chan receive"),
              AllOf(HasSubstr("\"odd one\""), HasSubstr("Outer"), Not(HasSubstr("OtherOuter"))));
  EXPECT_THAT(EntryWith(dump, "OtherOuter"), StartsWith("3 goroutines [chan receive"));
  EXPECT_LT(dump.size(), 10'000);
  done.Close();
}

TEST_P(DumpTest, ANameCannotForgeALine) {
  const Chan<> done;
  Go({.name = "a\"\n\x1b[2J\\"}, AwaitClose, done);
  EXPECT_THAT(DumpGoroutines(), HasSubstr(R"("a\x22\x0a\x1b[2J\x5c")"));
  done.Close();
}

TEST_P(DumpTest, ADeepStackKeepsBothEnds) {
  const Chan<> done;
  Go([done] {
    Descend(500, done);
    KeepFrame();
  });
  WaitUntilOthersParked();
  const std::string entry = EntryWith(DumpGoroutines(), "Descend");
  EXPECT_THAT(entry, ContainsRegex("AwaitClose.*Descend.* more frames.*created by"));
  EXPECT_LT(entry.size(), 4000);
  done.Close();
}

TEST_P(DumpTest, ShowsWaitingPlainThreadsAndLockedGoroutines) {
  const Chan<> done;
  std::jthread plain(Outer, done);
  Go({.name = "locked"}, [done] {
    LockOSThread();
    OtherOuter(done);
    UnlockOSThread();
  });
  WaitUntil([] {
    const std::string dump = DumpGoroutines();
    return testing::Value(dump, ContainsRegex(R"(thread [0-9]+ \[chan receive[^[]*Outer)")) &&
           testing::Value(EntryWith(dump, "\"locked\" [chan receive"), HasSubstr("OtherOuter"));
  });
  done.Close();
}

TEST_P(DumpTest, ShowsWhereAGoroutineComputes) {
  if (detail::kThreadSanitizer) GTEST_SKIP() << "there are no ticks";
  std::atomic<bool> stop{false};
  WaitGroup spinner;
  spinner.Go([&] { Spin(stop); });
  EXPECT_THAT(EntryWith(DumpWith("Spin"), "Spin"), HasSubstr("[running]"));
  stop = true;
  spinner.Wait();
}

TEST_P(DumpTest, ShowsABlockedSystemCallWithoutInterruptingIt) {
  std::array<int, 2> fds{};
  ASSERT_EQ(pipe(fds.data()), 0);
  const Chan<int> result;
  Go([&] { result.Send(CallPoll(fds[0])); });
  EXPECT_THAT(EntryWith(DumpWith("CallPoll"), "CallPoll"),
              ContainsRegex(R"(\[syscall\].*PollWithFramePointer.*CallPoll)"));
  close(fds[1]);
  EXPECT_EQ(result.Recv(), 1);
  close(fds[0]);
}

TEST_P(DumpTest, IsSafeBesideWorkAndOtherDumps) {
  std::atomic<bool> stop{false};
  WaitGroup workers;
  for (int i = 0; i < 4; ++i) {
    workers.Go([&] {
      while (!stop) {
        const Chan<> done;
        WaitGroup children;
        for (int depth = 0; depth < 8; ++depth) children.Go([=] { Descend(depth, done); });
        Gosched();
        done.Close();
        children.Wait();
        Blocking([] { std::vector<char>(5000).clear(); });
      }
    });
  }
  const auto dump = [] {
    for (int i = 0; i < 10; ++i) EXPECT_THAT(DumpGoroutines(), HasSubstr("created by"));
  };
  workers.Go(dump);
  std::jthread(dump).join();
  goro::Run(dump);
  stop = true;
  workers.Wait();
}

}  // namespace
}  // namespace goro::test
