// The runtime as part of a process: stacks, faults, signals, fork and exit.
#include <alloca.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <mutex>

#include "runtime/support.hpp"

namespace goro::test {
namespace {

using testing::_;
using testing::ExitedWithCode;
using testing::HasSubstr;

// NOLINTBEGIN(concurrency-mt-unsafe): calling exit and system among threads is the point.

// Keeps all of an array on the stack. Clang drops the elements that are not used, volatile or not.
void Keep(const volatile char* array) { asm volatile("" : : "r"(array) : "memory"); }

// Uses at least `bytes` of stack, and calls `step` at each level.
[[gnu::noinline]] void Recurse(int64_t bytes, void (*step)() = nullptr) {
  std::array<volatile char, 64> frame;
  frame[0] = 1;
  if (step != nullptr) step();
  if (bytes > 0) Recurse(bytes - 64, step);
  Keep(frame.data());
}

template <size_t kSize>
[[gnu::noinline]] void UseOneFrame() {
  std::array<volatile char, kSize> frame;
  frame[0] = 1;
  Keep(frame.data());
}

void RunWith(const GoOptions& options, const std::function<void()>& body) {
  const Chan<> done;
  Go(options, [&body, done] {
    body();
    done.Close();
  });
  done.Recv();
}

// The parameter is GORO_DEBUG.
class GuardTest : public testing::TestWithParam<const char*> {
 protected:
  static void ExpectOverflow(const std::function<void()>& prepare,
                             const std::function<void()>& body) {
    ExpectFatal(
        [&] {
          SetVariable("GORO_DEBUG", GetParam());
          prepare();
          RunWith({.name = "deep"}, body);
        },
        "stack overflow\ngoroutine [0-9]+ \"deep\" .*256 KiB.*stack_size.*GORO_STACK_SIZE");
  }
};
INSTANTIATE_TEST_SUITE_P(Guards, GuardTest, testing::Values("guard=", "guard=mprotect"));

TEST_P(GuardTest, EndlessRecursionIsReported) {
  ExpectOverflow([] {}, [] { Recurse(INT64_MAX); });
}

TEST_P(GuardTest, OneFrameLargerThanTheGuardIsReported) {
  // Were the guard stepped over, the frame would end in a neighbour's stack, and nothing fault.
  ExpectOverflow([] {}, UseOneFrame<(400 << 10)>);
}

TEST_P(GuardTest, AnOverflowInTheMiddleOfASwitchIsReported) {
  if (detail::kThreadSanitizer) GTEST_SKIP() << "the fault comes while TSan holds its own lock";
  for (size_t shift = 0; shift < 128; shift += 32) {
    ExpectOverflow([] { GOMAXPROCS(1); },
                   [shift] {
                     Go([] {
                       while (true) Gosched();
                     });
                     *static_cast<volatile char*>(alloca(shift + 1)) = 0;
                     Recurse(INT64_MAX, Gosched);
                   });
  }
}

// More than there are mprotect guards, so that the last ones share.
TEST_P(GuardTest, TheLastOfManyGoroutinesIsGuardedAfterItHasParked) {
  if (kSanitized) GTEST_SKIP() << "too many stacks";
  const auto park_many = [](int count) {
    for (int i = 0; i < count; ++i) Go([] { Sleep(1h); });
    WaitUntilOthersParked();
  };
  ExpectOverflow([&] { park_many(17'000); },
                 [&] {
                   park_many(8000);
                   Recurse(INT64_MAX);
                 });
}

TEST(StackTest, TheSizeFollowsTheOptionsAndTheEnvironment) {
  InNewProcess([] {
    goro::Run(UseOneFrame<(200 << 10)>);
    RunWith({.stack_size = 3 << 20}, UseOneFrame<(2900 << 10)>);
    RunWith({.stack_size = 16 << 10}, [] { Sleep(1us); });
    EXPECT_THAT([] { Go({.stack_size = (16 << 10) - 1}, [] {}); }, PanicsWith("16 KiB and 1 GiB"));
    EXPECT_THAT([] { Go({.stack_size = (1 << 30) + 1}, [] {}); }, PanicsWith("16 KiB and 1 GiB"));
  });
  InNewProcess([] {
    SetVariable("GORO_STACK_SIZE", "8M");
    goro::Run(UseOneFrame<(7 << 20)>);
  });
  ExpectFatal([] { RunWith({.stack_size = 64 << 10}, UseOneFrame<(80 << 10)>); },
              "stack overflow.* 64 KiB");
}

TEST(StackTest, OnlyTheTouchedPagesAreCommitted) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers' shadow grows with the stack";
  InNewProcess([] {
    RunWith({.stack_size = 1 << 30}, [] {
      int64_t size = 0;
      int64_t resident = 0;
      std::ifstream("/proc/self/statm") >> size >> resident;
      EXPECT_GT(size * getpagesize(), 1 << 30);
      EXPECT_LT(resident * getpagesize(), 100 << 20);
    });
  });
}

TEST(StackTest, RunningOutOfAddressSpaceIsAClearError) {
  if (kSanitized) GTEST_SKIP() << "the sanitizers need all of it";
  if (std::getenv("GORO_EMULATED") != nullptr) GTEST_SKIP() << "qemu-user ignores RLIMIT_AS";
  ExpectFatal(
      [] {
        const rlimit limit{rlim_t{4} << 30, rlim_t{4} << 30};
        GOMAXPROCS(1);
        ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
        for (int i = 0; i < 100; ++i) Go({.stack_size = 256 << 20}, [] { Sleep(1h); });
        WaitUntilOthersParked();
      },
      "out of memory: cannot map [0-9]+ bytes for goroutine stacks");
}

char* ForbiddenPage() {
  return static_cast<char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

TEST(SignalTest, AnotherFaultEndsTheProcessAsUsual) {
  InNewProcess(
      [] {
        const rlimit no_core{};
        setrlimit(RLIMIT_CORE, &no_core);
        std::signal(SIGSEGV, SIG_DFL);
        goro::Run([] { *static_cast<volatile char*>(ForbiddenPage()) = 1; });
      },
      testing::Not(HasSubstr("overflow")), testing::KilledBySignal(SIGSEGV));
}

TEST(SignalTest, TheUsersHandlerGetsOtherFaultsButNotOverflows) {
  ExpectFatal(
      [] {
        struct sigaction action{};
        action.sa_flags = SA_SIGINFO;
        action.sa_sigaction = [](int, siginfo_t* info, void*) {
          if (mprotect(info->si_addr, 1, PROT_READ) != 0) _exit(1);
        };
        sigaction(SIGSEGV, &action, nullptr);
        const auto read = [] { return +*static_cast<volatile char*>(ForbiddenPage()); };
        if (goro::Run(read) + read() == 0) goro::Run([] { Recurse(INT64_MAX); });
      },
      "stack overflow");
}

TEST(SignalTest, TheUsersHandlerGetsEverySigurgButOurs) {
  InNewProcess([] {
    static std::atomic<int> signals = 0;
    std::signal(SIGURG, [](int) { ++signals; });
    GOMAXPROCS(1);
    const Hogs hogs(2);
    goro::Run([] { raise(SIGURG); });
    WaitUntil([] { return signals > 0; });
    EXPECT_EQ(signals, 1);
  });
}

std::string OutputOf(const char* command) {
  FILE* pipe = popen(command, "re");
  std::array<char, 4096> text{};
  const size_t size = fread(text.data(), 1, text.size(), pipe);
  EXPECT_EQ(pclose(pipe), 0);
  return {text.data(), size};
}

TEST(ForkTest, AGoroutineCanRunProgramsWhichInheritNothingOfOurs) {
  InNewProcess([] {
    const char* inheritance = "ls /proc/self/fd; grep SigBlk /proc/self/status";
    const std::string before = OutputOf(inheritance);
    GOMAXPROCS(1);
    const Hogs hog(1);
    goro::Run([&] {
      EXPECT_EQ(OutputOf(inheritance), before);
      EXPECT_PRED1(ExitedWithCode(3), std::system("exit 3"));
      const pid_t child = fork();
      if (child == 0) _exit(execl("/bin/sh", "sh", "-c", "exit 4", nullptr));
      int status = 0;
      EXPECT_EQ(waitpid(child, &status, 0), child);
      EXPECT_PRED1(ExitedWithCode(4), status);
    });
  });
}

int StatusOfChild(void (*body)()) {
  const pid_t child = fork();
  if (child == 0) {
    body();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

TEST(ForkTest, UsingGoroInAForkedChildIsFatalUnlessItHadNotStarted) {
  InNewProcess(
      [] {
        EXPECT_PRED1(ExitedWithCode(0), StatusOfChild(ExpectProgress));
        const auto fork_and_use = [] { EXPECT_PRED1(ExitedWithCode(2), StatusOfChild(Gosched)); };
        goro::Run(fork_and_use);
        fork_and_use();
        std::thread(fork_and_use).join();
      },
      HasSubstr("fatal error: goro cannot be used in the child of a fork"));
}

// Goroutines in every state, of which the running ones use a static.
void StartBusyGoroutines() {
  static struct Shared {
    ~Shared() {
      const int before = steps;
      usleep(5000);
      if (steps > before + 2) std::_Exit(99);  // Each may finish the step that it was in.
    }
    std::atomic<int> steps = 0;
  } shared;
  for (int i = 0; i < 2; ++i) {
    Go([i] {
      while (true) {
        ++shared.steps;
        i == 0 ? Gosched() : Sleep(10us);
      }
    });
  }
  Go([] { SpinUntil(false); });
  Go(pause);
  Go([] { Sleep(1h); });
  WaitUntil([] { return shared.steps > 20; });
}

TEST(ExitTest, GoroutinesStopBeforeStaticsAreDestroyedWhoeverExits) {
  const std::vector<std::function<void()>> exits{[] { std::exit(7); },
                                                 [] { goro::Run([] { std::exit(7); }); },
                                                 [] {
                                                   goro::Run([] {
                                                     LockOSThread();
                                                     Blocking([] { std::exit(7); });
                                                   });
                                                 }};
  for (const auto& leave : exits) {
    InNewProcess(
        [&] {
          StartBusyGoroutines();
          leave();
        },
        _, ExitedWithCode(7));
  }
}

TEST(ExitTest, APlainThreadMayExit) {
  InNewProcess(
      [] {
        const Hogs hogs(2, [] { Sleep(10us); });
        std::thread([] { std::exit(7); }).join();
      },
      _, ExitedWithCode(7));
}

TEST(ExitTest, AStaticDestructorMayWaitForGoroutines) {
  const auto leave = [] {
    static const struct Waits {
      ~Waits() {
        ExpectProgress();
        std::fputs("waited", stderr);
      }
    } waits;
    std::exit(7);
  };
  const std::vector<std::function<void()>> exits{[&] { (ExpectProgress(), leave()); },
                                                 [&] { goro::Run(leave); }};
  for (const auto& body : exits) InNewProcess(body, HasSubstr("waited"), ExitedWithCode(7));
}

TEST(ExitTest, AStaticDestructorMayTakeALockThatAStoppedGoroutineHolds) {
  InNewProcess(
      [] {
        static std::mutex mutex;
        static std::atomic<bool> exiting = false;
        static const struct Locks {
          ~Locks() {
            exiting = true;
            const std::lock_guard hold(mutex);
          }
        } locks;
        const Chan<> held;
        Go([held] {
          LockOSThread();
          const std::lock_guard hold(mutex);
          held.Close();
          while (!exiting) Sleep(100us);
        });
        held.Recv();
        std::exit(7);
      },
      _, ExitedWithCode(7));
}

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace goro::test
