// Starting goroutines, and what belongs to a goroutine rather than to its thread.
#include <sys/syscall.h>

#include <cmath>
#include <csignal>
#include <exception>
#include <mutex>

#include "runtime/support.hpp"

namespace goro::test {
namespace {

GORO_SUITE(GoTest);
GORO_SUITE(MigrationTest);
GORO_SUITE(LockOSThreadTest);
GORO_SUITE(LocalTest);

TEST_P(GoTest, CopiesOrMovesItsArguments) {
  const Chan<std::string> out(1);
  const Chan<> start;
  std::string text = "before";
  Go(
      [out, start](const std::string& copied, std::unique_ptr<int> moved) {
        start.Recv();
        out.Send(copied + std::to_string(*moved));
      },
      text, std::make_unique<int>(1));
  text = "after";
  start.Close();
  EXPECT_EQ(out.Recv(), "before1");
  Go(&Chan<std::string>::Close, out);
  EXPECT_EQ(out.Recv(), std::nullopt);
}

TEST_P(GoTest, TakesManyArgumentsAndLargeOrOverAlignedClosures) {
  struct alignas(256) Wide {
    std::array<int, 1000> values{7};
  };
  const Chan<uintptr_t> out;
  Go([out](auto... values) { out.Send((values + ...)); }, 1, 2, 3, 4, 5, 6);
  EXPECT_EQ(out.Recv(), 21);
  Go([out, wide = Wide()] { out.Send(reinterpret_cast<uintptr_t>(&wide) + wide.values[0]); });
  EXPECT_EQ(out.Recv().value_or(0) % 256, 7);
}

TEST_P(GoTest, AClosureThatCannotBeCopiedStartsNothing) {
  const ThrowsOnCopy closure;
  const uint64_t before = ReadStats().spawned;
  EXPECT_THROW(Go(closure), std::runtime_error);
  EXPECT_EQ(ReadStats().spawned, before);
}

TEST_P(GoTest, RunGivesTheResultOrTheExceptionAndDestroysItsClosureFirst) {
  EXPECT_EQ(*goro::Run([] { return goro::Run([] { return std::make_unique<int>(3); }); }), 3);
  EXPECT_THROW(goro::Run([] { throw std::range_error(""); }), std::range_error);
  bool destroyed = false;
  goro::Run([held = SlowToDestroy(destroyed)] {});
  EXPECT_TRUE(destroyed);
}

TEST_P(GoTest, NumGoroutineCountsTheLiveOnes) {
  const int64_t before = NumGoroutine();
  const Chan<> stop;
  for (int i = 0; i < 10; ++i) Go([stop] { stop.Recv(); });
  EXPECT_EQ(goro::Run(NumGoroutine), before + 11);
  EXPECT_EQ(ReadStats().goroutines, before + 10);
  stop.Close();
  WaitUntil([&] { return NumGoroutine() == before; });
}

TEST_P(GoTest, SleepNeverEndsEarly) {
  InParallel(20, [](int id) {
    const TimePoint start = Now();
    Sleep(id * 70us);
    EXPECT_GE(Now() - start, id * 70us);
    SleepUntil(start + 2ms);
    EXPECT_GE(Now(), start + 2ms);
    Sleep(std::chrono::hours::min());
    Sleep(std::chrono::duration<double>(NAN));
    SleepUntil(TimePoint::min());
  });
}

TEST(UncaughtTest, AnExceptionThatLeavesAGoroutineIsFatalAndNamesIt) {
  ExpectFatal(
      [] {
        Go({.name = "bad\nname"}, [] { throw std::range_error("the cause"); });
        Sleep(1h);
      },
      R"(uncaught exception in goroutine [0-9]+ "bad\\x0aname": std::range_error: the cause)");
}

TEST_P(MigrationTest, ErrnoIsThatOfTheLastCallAndSurvivesAPark) {
  goro::Run([] {
    EXPECT_EQ(close(-1), -1);
    EXPECT_EQ(errno, EBADF);
    ChangeThreads();
    EXPECT_EQ(access("", F_OK), -1);
    EXPECT_EQ(errno, ENOENT);
    Go([] { errno = EDOM; });
    Sleep(100us);
    EXPECT_EQ(errno, ENOENT);
    EXPECT_EQ(Blocking([] { return close(-1); }), -1);
    EXPECT_EQ(errno, EBADF);
  });
}

TEST_P(MigrationTest, EachGoroutineKeepsItsOwnErrno) {
  InParallel(8, [](int id) {
    for (int i = 0; i < 200; ++i) {
      errno = 1000 + id;
      i % 8 == 0 ? Sleep(1us) : Gosched();
      EXPECT_EQ(errno, 1000 + id);
    }
  });
}

TEST_P(MigrationTest, ParkingInsideCatchKeepsTheException) {
  WaitGroup group;
  for (int id = 0; id < 4; ++id) {
    group.Go([id] {
      EXPECT_EQ(std::current_exception(), nullptr);
      const auto rethrow = [id] {
        try {
          throw Panic(std::to_string(id));
        } catch (...) {
          ChangeThreads();
          throw;
        }
      };
      EXPECT_THAT(rethrow, PanicsWith(std::to_string(id).c_str()));
      EXPECT_EQ(std::current_exception(), nullptr);
    });
  }
  group.Wait();
}

TEST_P(MigrationTest, ParkingWhileUnwindingKeepsTheCountOfUncaughtExceptions) {
  struct Parker {
    ~Parker() {
      EXPECT_EQ(goro::Run(std::uncaught_exceptions), 0);
      ChangeThreads();
      EXPECT_EQ(std::uncaught_exceptions(), 1);
    }
  };
  goro::Run([] {
    try {
      const Parker parker;
      throw Panic("");
    } catch (const Panic&) {
      EXPECT_EQ(std::uncaught_exceptions(), 0);
    }
  });
}

TEST_P(MigrationTest, ParkingWithAStdMutexHeldHangsNobody) {
  if (detail::kThreadSanitizer) GTEST_SKIP() << "it reports a mutex that changes threads";
  std::mutex mutex;
  int count = 0;
  InParallel(12, [&](int /*id*/) {
    const std::lock_guard hold(mutex);
    const int before = count;
    Sleep(200us);
    count = before + 1;
  });
  EXPECT_EQ(count, 12);
}

TEST(StaticTest, ParkingInsideAnInitializerHangsNobody) {
  InNewProcess([] {
    GOMAXPROCS(1);
    InParallel(8, [](int /*id*/) {
      static const int value = (Sleep(5ms), 7);
      EXPECT_EQ(value, 7);
    });
  });
}

TEST_P(LockOSThreadTest, TheGoroutineKeepsItsThreadAndNoOtherUsesIt) {
  goro::Run([] {
    LockOSThread();
    LockOSThread();
    UnlockOSThread();
    const pid_t own = gettid();
    for (int i = 0; i < 30; ++i) {
      EXPECT_NE(goro::Run(gettid), own);
      Sleep(10us);
      Gosched();
      Blocking([] { usleep(10); });
      EXPECT_EQ(gettid(), own);
    }
    UnlockOSThread();
    UnlockOSThread();  // One too many does nothing.
    ChangeThreads();
  });
}

TEST_P(LockOSThreadTest, GoschedLetsOthersRun) {
  goro::Run([] {
    LockOSThread();
    std::atomic<bool> ran = false;
    Go([&] { ran = true; });
    while (!ran) Gosched();
    UnlockOSThread();
  });
}

TEST_P(LockOSThreadTest, EndingWhileLockedEndsTheThread) {
  for (int i = 0; i < 5; ++i) {
    const pid_t thread = goro::Run([] {
      LockOSThread();
      return gettid();
    });
    WaitUntil([&] { return syscall(SYS_tgkill, getpid(), thread, 0) != 0; });
  }
  ExpectProgress();
}

TEST_P(LockOSThreadTest, DoesNothingOnAPlainThread) {
  LockOSThread();
  ExpectProgress();
  UnlockOSThread();
  ExpectProgress();
}

TEST_P(LocalTest, EachGoroutineAndPlainThreadHasItsOwnValue) {
  const Local<int> local;
  const Local<int> other;
  InParallel(8, [&](int id) {
    EXPECT_EQ(*local, 0);
    *local = id + 1;
    Sleep(100us);
    EXPECT_EQ(*local, id + 1);
    EXPECT_EQ(*other, 0);
    EXPECT_EQ(goro::Run([&] { return *local; }), 0);
  });
}

TEST_P(LocalTest, TheValueFollowsItsGoroutineToAnotherThread) {
  const Local<std::string> local;
  goro::Run([&] {
    local->assign("mine");
    ChangeThreads();
    EXPECT_EQ(*local, "mine");
  });
}

TEST_P(LocalTest, ValuesAreDestroyedLatestFirstAndMayPark) {
  struct Farewell {
    ~Farewell() { to.Send(word); }
    SendChan<int> to;
    int word = 0;
  };
  const Local<Farewell> first;
  const Local<Farewell> second;
  const Chan<int> words;
  const auto use = [&] {
    first->to = words;
    first->word = 1;
    second->to = words;
    second->word = 2;
  };
  Go(use);
  EXPECT_EQ(words.Recv(), 2);
  EXPECT_EQ(words.Recv(), 1);
  const std::jthread plain(use);
  EXPECT_EQ(words.Recv(), 2);
  EXPECT_EQ(words.Recv(), 1);
}

}  // namespace
}  // namespace goro::test
