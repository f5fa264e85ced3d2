// That nothing stalls the scheduler: blocking, computing, resizing, or a kernel that refuses
// things.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>
#include <mutex>

#include "goro/net.hpp"
#include "runtime/support.hpp"

namespace goro::test {
namespace {

GORO_SUITE(SchedulerTest);
GORO_SUITE(ResizeTest);

int Procs() { return GOMAXPROCS(0); }

// A goroutine that is parked in the netpoller.
class SocketWait {
 public:
  SocketWait() {
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_.data()), 0);
    group_.Go([conn = net::FromFd(ends_[0]).value()] {
      std::array<char, 8> buffer{};
      EXPECT_EQ(conn.Read(buffer).value_or(0), 1);
    });
    WaitUntilOthersParked();
  }

  void ExpectServed() {
    EXPECT_EQ(write(ends_[1], "x", 1), 1);
    group_.Wait();
    close(ends_[1]);
  }

 private:
  std::array<int, 2> ends_{};
  WaitGroup group_;
};

void CarryOnBesideBareReads(int readers) {
  SocketWait socket;
  Barrier barrier;
  WaitGroup group;
  for (int i = 0; i < readers; ++i) group.Go([&] { barrier.Block(); });
  barrier.AwaitArrivals(readers);
  ExpectProgress();
  socket.ExpectServed();
  EXPECT_GT(ReadStats().threads, readers);
  barrier.Release(readers);
  group.Wait();
}

void CarryOnBesideHogs(const std::function<void()>& step = {}) {
  SocketWait socket;
  const Hogs hogs(Procs() + 1, step);
  ExpectProgress();
  socket.ExpectServed();
  if (step) goro::Run(step);
}

TEST(HandOffTest, OnePCarriesOnBeside200BareReads) {
  InNewProcess([] {
    GOMAXPROCS(1);
    CarryOnBesideBareReads(200);
    EXPECT_GE(ReadStats().handoffs, 200);
  });
}

TEST_P(SchedulerTest, CarriesOnBesideBareReads) { CarryOnBesideBareReads(20); }

TEST_P(SchedulerTest, AThreadThatStaysBlockedGivesUpItsPThoughNothingElseWantsIt) {
  Barrier barrier;
  WaitGroup group;
  group.Go([&] { barrier.Block(); });
  barrier.AwaitArrivals(1);
  WaitUntil([] { return ReadStats().idle_procs == Procs(); });
  barrier.Release();
  group.Wait();
}

TEST_P(SchedulerTest, BlockingHandsOffAtOnceAndPassesOnTheResultOrException) {
  goro::Run([] {
    const uint64_t before = ReadStats().handoffs;
    EXPECT_GT(Blocking([] { return ReadStats().handoffs; }), before);
    int target = 0;
    EXPECT_EQ(&Blocking([&]() -> int& { return target; }), &target);
    EXPECT_THROW(Blocking([] { throw std::range_error(""); }), std::range_error);
    Blocking([] { Blocking(ExpectProgress); });
  });
  EXPECT_EQ(Blocking([] { return 3; }), 3);
}

TEST_P(SchedulerTest, EndlessLoopsArePreempted) {
  const uint64_t before = ReadStats().preemptions + ReadStats().handoffs;
  CarryOnBesideHogs();
  EXPECT_GT(ReadStats().preemptions + ReadStats().handoffs, before);
}

TEST_P(SchedulerTest, PreemptionInsideMallocOrAStdMutexBreaksNothing) {
  std::mutex mutex;
  std::vector<std::string> guarded;
  CarryOnBesideHogs([&] {
    std::string block(100'000, 'x');
    const std::lock_guard hold(mutex);
    EXPECT_TRUE(guarded.empty());
    guarded.assign(10, block);
    guarded.clear();
  });
}

TEST_P(SchedulerTest, ALoopOfRuntimeCallsThatNeverParkIsPreempted) {
  CarryOnBesideHogs([ch = Chan<int>(1)] { ch.TryRecv(); });
}

TEST_P(SchedulerTest, GoschedLoopsStarveNothing) { CarryOnBesideHogs(Gosched); }

TEST_P(SchedulerTest, GoroutinesThatKeepWakingEachOtherStarveNothing) {
  CarryOnBesideHogs([] { goro::Run([] {}); });
}

TEST_P(SchedulerTest, APingPongPairAndAnEndlessChainOfSpawnsLeaveTurnsForTheirOwnP) {
  std::atomic<bool> stop = false;
  WaitGroup group;
  const std::function<void()> respawn = [&] {
    if (!stop) group.Go(respawn);
  };
  SocketWait socket;
  goro::Run([&] {
    const Chan<> ball;
    group.Go([&stop, ball] {
      while (!stop) ball.Send();
      ball.Close();
    });
    group.Go([ball] {
      while (ball.Recv()) {
      }
    });
    respawn();
    for (int i = 0; i < 5; ++i) Gosched();
    ExpectProgress();
    socket.ExpectServed();
  });
  stop = true;
  group.Wait();
}

TEST_P(SchedulerTest, PreemptionNeverInterruptsAUsersSystemCall) {
  if (detail::kThreadSanitizer) GTEST_SKIP() << "no signal preempts there";
  const uint64_t before = ReadStats().preemptions + ReadStats().handoffs;
  const Hogs hogs(3, [] {
    for (const TimePoint end = Now() + 300us; Now() < end;) {
    }
    const timespec brief{0, 1000};
    EXPECT_EQ(nanosleep(&brief, nullptr), 0);
    EXPECT_EQ(ppoll(nullptr, 0, &brief, nullptr), 0);
  });
  const Hogs rivals(Procs());
  WaitUntil([&] { return ReadStats().preemptions + ReadStats().handoffs > before + 30; });
}

// With preemption off, only the idle P can do it.
TEST(IdleProcessorTest, RunsWhatABusyPHasWokenStartedOrTimed) {
  InNewProcess([] {
    SetVariable("GORO_DEBUG", "preempt=0");
    GOMAXPROCS(2);
    for (int round = 0; round < 30; ++round) {
      std::atomic<bool> ran = false;
      const auto run = [&ran] { ran = true; };
      const Chan<> wake;
      WaitGroup group;
      GoAndSettle(group, [&] {
        if (wake.Recv()) run();
      });
      goro::Run([&] {
        if (round % 3 == 0) wake.Send();
        if (round % 3 == 1) Go(run);
        if (round % 3 == 2) AfterFunc(50us, run);
        SpinUntil(ran);
      });
      wake.Close();
      group.Wait();
    }
    EXPECT_GT(ReadStats().steals, 0);
    EXPECT_EQ(ReadStats().preemptions, 0);
  });
}

TEST(IdleProcessorTest, APlainThreadWakesARuntimeThatIsFullyAsleep) {
  InNewProcess([] {
    GOMAXPROCS(1);
    ExpectProgress();
    std::this_thread::sleep_for(150ms);  // The monitor falls asleep too.
    CarryOnBesideBareReads(2);
  });
}

TEST_P(ResizeTest, ReturnsTheOldNumberAndClampsAnAbsurdOne) {
  EXPECT_EQ(GOMAXPROCS(-5), GetParam());
  EXPECT_EQ(GOMAXPROCS(3), GetParam());
  WaitUntil([] { return ReadStats().per_proc.size() == 3 && ReadStats().idle_procs == 3; });
  InNewProcess([] {
    GOMAXPROCS(INT32_MAX);
    EXPECT_EQ(ReadStats().procs, kMaxProcs);
    ExpectProgress();
  });
}

TEST_P(ResizeTest, LosesNoGoroutineTimerOrSocketWait) {
  SocketWait socket;
  std::atomic<int> steps = 0;
  InParallel(24, [&](int id) {
    for (int i = 0; i < 50; ++i) {
      if (id % 6 == 5) GOMAXPROCS(1 + (id + i * 5) % 8);
      (id + i) % 2 == 0 ? Sleep(i * 5us) : goro::Run(Gosched);
      ++steps;
    }
  });
  EXPECT_EQ(steps, 24 * 50);
  socket.ExpectServed();
}

TEST_P(ResizeTest, ShrinkingTakesPsFromGoroutinesThatComputeOrBlock) {
  Barrier barrier;
  WaitGroup group;
  group.Go([&] { barrier.Block(); });
  const Hogs hogs(2);
  GOMAXPROCS(1);
  WaitUntil([] { return ReadStats().per_proc.size() == 1; });
  ExpectProgress();
  barrier.Release();
  group.Wait();
}

TEST(RetireTest, TimersFireAfterTheOnlyRunningPRetiresFromAThreadThatBlocks) {
  InNewProcess([] {
    for (int round = 0; round < 20; ++round) {
      GOMAXPROCS(2);
      std::this_thread::sleep_for(1ms);
      Barrier barrier;
      goro::Run([&] {
        AfterFunc(6ms, [&] { barrier.Release(); });
        Sleep(100us);
        GOMAXPROCS(1);
        Blocking([&] { barrier.Block(); });
      });
    }
  });
}

TEST(ThreadLimitTest, WorkWaitsForAThreadAndOneLineSaysSo) {
  InNewProcess(
      [] {
        GOMAXPROCS(1);
        EXPECT_EQ(SetMaxThreads(4), 10'000);
        Barrier barrier;
        WaitGroup group;
        for (int i = 0; i < 10; ++i) group.Go([&] { barrier.Block(); });
        barrier.AwaitArrivals(4);
        WaitUntil(
            [] { return ReadStats().per_proc[0].state == ProcStats::State::kWaitingForThread; });
        EXPECT_EQ(ReadStats().threads, 4);
        EXPECT_EQ(SetMaxThreads(6), 4);
        barrier.AwaitArrivals(6);
        barrier.Release(10);
        group.Wait();
        EXPECT_EQ(ReadStats().threads, 6);
        EXPECT_EQ(SetMaxThreads(0), 6);
      },
      testing::MatchesRegex("goro: the thread limit is reached[^\n]*SetMaxThreads[^\n]*\n"));
}

TEST(ThreadLimitTest, TheLastFreeThreadIsUsed) {
  InNewProcess([] {
    GOMAXPROCS(1);
    SetMaxThreads(2);
    goro::Run([] {
      Barrier barrier;
      Blocking([] { usleep(5000); });  // The other thread goes to sleep as the watcher.
      Go([&] { barrier.Release(); });
      Blocking([&] { barrier.Block(); });
    });
  });
}

TEST(ThreadLimitTest, AThreadThatFailsToStartIsTriedAgain) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers choose threads' stacks";
  InNewProcess(
      [] {
        GOMAXPROCS(1);
        ExpectProgress();
        pthread_attr_t usual;
        pthread_attr_t impossible;
        pthread_getattr_default_np(&usual);
        pthread_attr_init(&impossible);
        pthread_attr_setstacksize(&impossible, size_t{1} << 60);
        EXPECT_EQ(pthread_setattr_default_np(&impossible), 0);
        Barrier barrier;
        WaitGroup group;
        for (int i = 0; i < 10; ++i) group.Go([&] { barrier.Block(); });
        for (int looks = 0; looks < 30; std::this_thread::sleep_for(1ms)) {
          if (ReadStats().per_proc[0].state == ProcStats::State::kWaitingForThread) ++looks;
        }
        pthread_setattr_default_np(&usual);
        WaitUntil([] { return ReadStats().threads > 10; });
        barrier.Release(10);
        group.Wait();
      },
      testing::MatchesRegex("goro: cannot start a thread[^\n]*\n"));
}

// From now on, this system call fails in the calling thread and those that it starts.
void Refuse(uint32_t call) {
  std::array<sock_filter, 4> code{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{code.size(), code.data()};
  ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
  EXPECT_EQ(syscall(call, -1, 0, 0, 0), -1);
  EXPECT_EQ(errno, EPERM);
}

void ExpectCorrectWithout(const std::vector<uint32_t>& calls) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "there is no seccomp here";
  InNewProcess([&] {
    for (const uint32_t call : calls) Refuse(call);
    for (const int procs : {1, 2}) {
      GOMAXPROCS(procs);
      CarryOnBesideBareReads(10);
      CarryOnBesideHogs();
      const Chan<int> ch(4);
      {
        const Hogs sleepers(8, [&] {
          usleep(500);
          ch.TryRecv();
        });
        ExpectProgress();
      }
      std::atomic<int> sum = 0;
      InParallel(4, [&](int /*id*/) {
        for (int i = 0; i < 3000; ++i) {
          ch.Send(1);
          sum += ch.Recv().value_or(0);
        }
      });
      EXPECT_EQ(sum, 12'000);
    }
  });
}

TEST(RefusalTest, WorksWithoutMembarrier) { ExpectCorrectWithout({SYS_membarrier}); }
TEST(RefusalTest, WorksWithoutCpuTimers) { ExpectCorrectWithout({SYS_timer_create}); }
TEST(RefusalTest, WorksWithoutProc) { ExpectCorrectWithout({SYS_openat}); }
TEST(RefusalTest, WorksWithoutAnyOfThem) {
  ExpectCorrectWithout({SYS_membarrier, SYS_timer_create, SYS_openat});
}

}  // namespace
}  // namespace goro::test
