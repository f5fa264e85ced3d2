// A fatal error may come from anywhere: inside the runtime, in a signal handler, on a stack that is
// used up, or while a stopped thread holds malloc's lock. So the message is written first; the dump
// is made on a stack of its own, with no lock and no malloc; and if it stalls all the same, an
// alarm ends the process.
#include "fatal.hpp"

#include <cxxabi.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <initializer_list>
#include <typeinfo>

#include "absl/strings/str_cat.h"
#include "bubble.hpp"
#include "dump.hpp"
#include "exit.hpp"
#include "goro/panic.hpp"
#include "pause.hpp"
#include "snapshot.hpp"
#include "trace.hpp"

namespace goro::detail {
namespace {

constexpr int kFatalStatus = 2;
constexpr unsigned kStallSeconds = 10;
constexpr Nanos kLockPatience = kSecond;
constexpr Nanos kPausePatience = 200 * kMillisecond;

Atomic<pid_t> dying_thread{0};
alignas(16) std::array<char, size_t{512} << 10> last_stack;  // The dying thread's.

bool quit_was_ignored = false;  // Set before main.

// ThreadSanitizer would take over _exit, and complain that the thread is hidden from it.
[[noreturn]] void EndProcess(int /*signal*/ = 0) {
  syscall(SYS_exit_group, kFatalStatus);
  __builtin_unreachable();
}

[[noreturn]] void AwaitTheEnd() {
  Registers here;
  goro_capture_registers(&here);
  if (Machine* machine = CurrentMachine()) machine->view.store(&here);
  while (true) pause();
}

void AcceptOnly(std::initializer_list<int> signals) {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int signal : signals) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
}

void PrintDump(const Registers* caller) {
  // A fault while unwinding would otherwise overwrite the handler that may have called this.
  const stack_t none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
  sigaltstack(&none, nullptr);
  std::signal(SIGALRM, EndProcess);
  AcceptOnly({SIGSEGV, SIGALRM});
  alarm(kStallSeconds);

  const Machine* self = CurrentMachine();
  const InspectionLock lock(nullptr, ReadClock() + kLockPatience);
  // Whoever is still inside the runtime by then waits for a lock that will never be released.
  (void)BeginPause(self, ReadClock() + kPausePatience);
  FinishTrace();
  Arena arena;
  Snapshot snapshot(arena);
  TakeSnapshot({.self = self, .caller = caller}, snapshot);
  std::signal(SIGSEGV, EndProcess);
  WriteToStderr("\n");
  FormatSnapshot(snapshot, [](std::string_view part) {
    alarm(0);  // Whoever reads stderr may take their time.
    WriteToStderr(part);
    alarm(kStallSeconds);
  });
  // What the program printed last is often the best clue. A stopped thread may hold the lock.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
}

[[noreturn]] void Die(std::initializer_list<std::string_view> message, bool show_caller = true) {
  AcceptOnly({SIGSEGV});
  pid_t first = 0;
  const bool alone = InForkedChild() || !dying_thread.compare_exchange_strong(first, gettid());
  if (first != 0 && first != gettid()) AwaitTheEnd();
  for (const std::string_view part : message) WriteToStderr(part);
  WriteToStderr("\n");
  if (!alone) {
    Registers here;
    goro_capture_registers(&here);
    CallOnStack(last_stack.end(), [&] { PrintDump(show_caller ? &here : nullptr); });
  }
  EndProcess();
}

void OnQuit(int signal) {
  if (!InForkedChild()) Die({"SIGQUIT: quit"});
  std::signal(signal, SIG_DFL);
  raise(signal);
}

auto QuitHandler() {
  struct sigaction action{};
  sigaction(SIGQUIT, nullptr, &action);
  return action.sa_handler;
}

// A shell starts its background jobs so. That is not the program's choice.
[[gnu::constructor(101)]] void NoteInheritedQuit() { quit_was_ignored = QuitHandler() == SIG_IGN; }

}  // namespace

void InitFatalErrors() {
  std::atexit([] {
    if (dying_thread.load() != 0 && !InForkedChild()) AwaitTheEnd();
  });
  if (QuitHandler() == SIG_DFL || (QuitHandler() == SIG_IGN && quit_was_ignored)) {
    struct sigaction action{};
    action.sa_handler = OnQuit;
    action.sa_flags = SA_ONSTACK;
    sigfillset(&action.sa_mask);
    sigaction(SIGQUIT, &action, nullptr);
  }
}

void ThrowPanic(const char* message) { throw Panic(message); }

void Fatal(std::string_view message) { Die({"fatal error: ", message}); }

void FatalElsewhere(std::string_view message) { Die({"fatal error: ", message}, false); }

void FatalException() {
  // Null for pthread_exit, and for the exceptions of other languages.
  const std::type_info* type =
      std::current_exception() ? abi::__cxa_current_exception_type() : nullptr;
  const char* name = "of an unknown type";
  const char* what = nullptr;
  if (type != nullptr) {
    const char* demangled = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
    name = demangled != nullptr ? demangled : type->name();
    try {
      throw;
    } catch (const std::exception& exception) {
      what = exception.what();  // The outer handler keeps it alive.
    } catch (...) {             // Its type is all that is known.
    }
  }
  if (CurrentThread()->bubble != nullptr) {
    FailBubble(absl::StrCat("uncaught exception in ", Label(*CurrentThread()->current).data(), ": ",
                            name, what != nullptr ? ": " : "", absl::NullSafeStringView(what)));
  }
  Die({"fatal error: uncaught exception in ", Label(*CurrentThread()->current).data(), ": ", name,
       what != nullptr ? ": " : "", what != nullptr ? what : ""});
}

}  // namespace goro::detail
