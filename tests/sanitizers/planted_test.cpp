// The sanitizers catch planted bugs in goroutines, and are silent on the corrected twins. Each
// program runs in a child process, on one P, so that its goroutines share a thread.
#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <ostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "goro/goro.hpp"
#include "goro/net.hpp"
#include "support/runtime_test.hpp"

namespace goro {
namespace {

using namespace std::chrono_literals;

struct Planted {
  const char* name;
  const char* report;
  void (*program)(bool fixed);
};

void PrintTo(const Planted& planted, std::ostream* out) { *out << planted.name; }

[[gnu::noinline]] void Touch(int& value) { *static_cast<volatile int*>(&value) = 1; }

// Runs the two as goroutines, and waits for both.
template <class First, class Second>
void Both(First first, Second second) {
  WaitGroup group;
  group.Go(first);
  group.Go(second);
  group.Wait();
}

// Lets the other goroutine of Both go first, in a way that orders nothing.
void Later() { Sleep(5ms); }

#if GORO_TSAN

constexpr const char* kRace = "ThreadSanitizer: data race";

// One goroutine writes and then calls `after`; the other calls `before` and then writes.
template <class After, class Before>
void WriteInTurn(After after, Before before) {
  int shared = 0;
  Both([&] { Touch(shared), after(); }, [&] { before(), Touch(shared); });
}

void OneAfterAnotherOnOneThread(bool fixed) {
  int shared = 0;
  Mutex mutex;
  const auto write = [&] {
    std::unique_lock lock(mutex, std::defer_lock);
    if (fixed) lock.lock();
    Touch(shared);
  };
  Both(write, write);
}

void WriteAfterGo(bool fixed) {
  int shared = 0;
  WaitGroup group;
  if (fixed) Touch(shared);
  group.Go([&] { Touch(shared); });
  if (!fixed) Touch(shared);
  group.Wait();
}

void SleepInPlaceOfReceive(bool fixed) {
  const Chan<> done;
  WriteInTurn([&] { done.Close(); }, [&] { fixed ? (void)done.Recv() : Later(); });
}

void LenInPlaceOfReceive(bool fixed) {
  const Chan<> done(1);
  WriteInTurn([&] { done.Send(); },
              [&] {
                while (done.Len() == 0) Gosched();
                if (fixed) done.Recv();
              });
}

void SendInPlaceOfReceive(bool fixed) {
  const Chan<> channel(2);
  WriteInTurn([&] { channel.Send(); },
              [&] { Later(), fixed ? (void)channel.Recv() : channel.Send(); });
}

// Only an unbuffered send waits for its receiver.
void BufferedSendAsHandshake(bool fixed) {
  const Chan<> channel(fixed ? 0 : 1);
  int shared = 0;
  Both([&] { channel.Send(), Touch(shared); }, [&] { Touch(shared), channel.Recv(); });
}

void SemaphoreOfTwo(bool fixed) {
  const Chan<> slots(fixed ? 1 : 2);
  int shared = 0;
  const auto write = [&] { slots.Send(), Later(), Touch(shared), slots.Recv(); };
  Both(write, write);
}

void SelectThatTimesOut(bool fixed) {
  const Chan<> done(1);
  const Chan<> never;
  WriteInTurn([&] { Later(), Select(Send(done), Recv(never)); },
              [&] { Select(Recv(fixed ? done : never), Timeout(fixed ? 1h : 20ms)); });
}

void WriteUnderReadLock(bool fixed) {
  RWMutex mutex;
  int shared = 0;
  Both([&] { mutex.RLock(), Touch(shared), mutex.RUnlock(); },
       [&] {
         fixed ? mutex.Lock() : mutex.RLock();
         Touch(shared);
         fixed ? mutex.Unlock() : mutex.RUnlock();
       });
}

void DoneInPlaceOfWait(bool fixed) {
  WaitGroup group;
  group.Add(2);
  WriteInTurn([&] { group.Done(); },
              [&] {
                Later(), group.Done();
                if (fixed) group.Wait();
              });
}

void DroppedHandlesOrderNothing(bool fixed) {
  const Chan<> channel;
  WriteInTurn([&] { Chan<>(channel).Close(); },
              [&] { Later(), fixed ? (void)channel.Recv() : (void)Chan<>(channel).Cap(); });
}

void WriteAfterAfterFunc(bool fixed) {
  int shared = 0;
  const Chan<> done;
  if (fixed) Touch(shared);
  AfterFunc(1ms, [&] { Touch(shared), done.Close(); });
  if (!fixed) Touch(shared);
  done.Recv();
}

void WriteAfterReset(bool fixed) {
  const Timer timer(1h);
  int shared = 0;
  Both([&] { timer.C().Recv(), Touch(shared); },
       [&] {
         if (fixed) Touch(shared);
         timer.Reset(1ms);
         if (!fixed) Touch(shared);
       });
}

void SleepInPlaceOfContext(bool fixed) {
  const CancelContext parent = WithCancel(Background());
  const CancelContext child = WithTimeout(parent.ctx, 1h);
  WriteInTurn(parent.cancel, [&] { fixed ? (void)child.ctx.Done().Recv() : Later(); });
}

void SleepInPlaceOfRead(bool fixed) {
  const net::Listener listener = net::Listen("tcp", "127.0.0.1:0").value();
  const net::Conn client = net::Dial("tcp", listener.Addr().String()).value();
  const net::Conn server = listener.Accept().value();
  std::array<char, 1> byte{};
  WriteInTurn([&] { client.Write("x").IgnoreError(); },
              [&] { fixed ? server.Read(byte).IgnoreError() : Later(); });
}

void PlainThreadThatSleeps(bool fixed) {
  int shared = 0;
  const Chan<> done;
  std::thread thread([&] { fixed ? (void)done.Recv() : Later(), Touch(shared); });
  Touch(shared);
  done.Close();
  Blocking([&] { thread.join(); });
}

// Stacks, records and thread-locals pass from one goroutine to the next, which is no race.
void GlobalInPlaceOfLocal(bool fixed) {
  static int global = 0;
  static thread_local int per_thread = 0;
  Local<int> local;
  for (int i = 0; i < 20; ++i) {
    Go([&local, fixed, i]() mutable {
      int on_stack = 0;
      Touch(on_stack), Touch(i), Touch(errno), Touch(per_thread), Touch(fixed ? *local : global);
    });
    while (NumGoroutine() > 1) Gosched();
  }
}

#define PLANTED(program) \
  Planted { #program, kRace, program }

const std::vector<Planted> kPlanted = {
    PLANTED(OneAfterAnotherOnOneThread),
    PLANTED(WriteAfterGo),
    PLANTED(SleepInPlaceOfReceive),
    PLANTED(LenInPlaceOfReceive),
    PLANTED(SendInPlaceOfReceive),
    PLANTED(BufferedSendAsHandshake),
    PLANTED(SemaphoreOfTwo),
    PLANTED(SelectThatTimesOut),
    PLANTED(WriteUnderReadLock),
    PLANTED(DoneInPlaceOfWait),
    PLANTED(DroppedHandlesOrderNothing),
    PLANTED(WriteAfterAfterFunc),
    PLANTED(WriteAfterReset),
    PLANTED(SleepInPlaceOfContext),
    PLANTED(SleepInPlaceOfRead),
    PLANTED(PlainThreadThatSleeps),
    PLANTED(GlobalInPlaceOfLocal),
};

#else

void UseAfterFree(bool fixed) {
  auto owner = std::make_unique<int>();
  Both([value = owner.get()] { Later(), Touch(*value); },
       [&] {
         if (!fixed) owner.reset();
       });
}

void OverrunAfterPark(bool fixed) {
  std::array<int, 4> values{};
  Later();
  Touch(*(values.data() + (fixed ? 3 : 4)));
}

void CaptureOutlivesScope(bool fixed) {
  WaitGroup group;
  {
    int value = 0;
    group.Go([&value] { Later(), Touch(value); });
    if (fixed) group.Wait();
  }
  group.Wait();
}

void ClosureOutlivesGoroutine(bool fixed) {
  const Chan<int*> address;
  const Chan<> finish;
  Go([address, finish, value = 0]() mutable { address.Send(&value), finish.Recv(); });
  int* value = *address.Recv();
  if (fixed) Touch(*value);
  finish.Close();
  while (NumGoroutine() > 1) Gosched();
  Later();
  if (!fixed) Touch(*value);
}

// The red zones that unwinding leaves on a stack must not trouble its next goroutine.
void OverrunOnReusedStack(bool fixed) {
  for (int i = 0; i < 10; ++i) {
    EXPECT_THROW(goro::Run([] {
                   const std::array<std::string, 9> texts;
                   Gosched();
                   throw std::runtime_error(texts[0]);
                 }),
                 std::runtime_error);
    goro::Run([] {
      std::array<int, 1024> wide{};
      for (int& value : wide) Touch(value);
    });
  }
  OverrunAfterPark(fixed);
}

// What only a parked goroutine or a pending timer points to is no leak. What an ended one did is.
void Leak(bool fixed) {
  static Local<std::vector<int>> local;
  const Chan<> never;
  Go([never, captured = std::make_unique<int>()] {
    const std::vector<int> on_stack(100);
    local->resize(100);
    never.Recv();
    EXPECT_EQ(on_stack.size(), 0);
  });
  AfterFunc(1h, [captured = std::make_unique<int>()] {});
  test::WaitUntilOthersParked();
  for (int i = 0; i < 10; ++i) {
    goro::Run([fixed] {
      int* value = new int;
      Touch(*value);
      if (fixed) delete value;
    });
  }
}

const std::vector<Planted> kPlanted = {
    {"UseAfterFree", "heap-use-after-free", UseAfterFree},
    {"OverrunAfterPark", "stack-buffer-overflow", OverrunAfterPark},
    {"CaptureOutlivesScope", "stack-use-after-scope", CaptureOutlivesScope},
    {"ClosureOutlivesGoroutine", "heap-use-after-free", ClosureOutlivesGoroutine},
    {"OverrunOnReusedStack", "stack-buffer-overflow", OverrunOnReusedStack},
    {"Leak", "LeakSanitizer: detected memory leaks", Leak},
};

#endif

class SanitizerDeathTest : public testing::TestWithParam<Planted> {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  [[noreturn]] static void RunAndExit(bool fixed) {
    GOMAXPROCS(1);
    goro::Run([fixed] { GetParam().program(fixed); });
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  }
};

TEST_P(SanitizerDeathTest, BugIsReported) { EXPECT_DEATH(RunAndExit(false), GetParam().report); }

TEST_P(SanitizerDeathTest, TwinIsSilent) {
  EXPECT_EXIT(RunAndExit(true), testing::ExitedWithCode(0), "^$");
}

INSTANTIATE_TEST_SUITE_P(Planted, SanitizerDeathTest, testing::ValuesIn(kPlanted),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace goro

// Naming a report's frames takes a second in each child, and so does TSan's sleep at exit.
extern "C" const char* __tsan_default_options() { return "symbolize=0:atexit_sleep_ms=0"; }
extern "C" const char* __asan_default_options() { return "symbolize=0"; }
