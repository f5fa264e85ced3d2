// The runtime when the process exits or forks.
//
// At exit, goroutines stop before static destructors run: each at its next runtime call or tick.
// The exiting thread's thread_local destructors come first, so one of those starts it. If that
// thread then waits for anything (a static ErrGroup, a lock that a stopped goroutine holds),
// scheduling resumes meanwhile.
#pragma once

#include "machine.hpp"

namespace goro::detail {

void InitExit();

// While it exists, a call of exit on this M stops the others.
class ExitHook {
 public:
  ExitHook();
  ExitHook(const ExitHook&) = delete;
  ExitHook& operator=(const ExitHook&) = delete;
  ~ExitHook();
};

// Marks an M busy. While the process is exiting, or is paused for a dump, it stays stopped here.
void ResumeUnlessExiting(Machine& machine);

// Around a plain thread's wait: if it is the exiting one, goroutines run meanwhile.
class ExitPause {
 public:
  explicit ExitPause(const Machine& machine);
  ExitPause(const ExitPause&) = delete;
  ExitPause& operator=(const ExitPause&) = delete;
  ~ExitPause();

 private:
  bool exiting_;
};

// The monitor's part. Returns whether the process is exiting.
bool WatchOverExit(Nanos now);

// A forked child has none of the runtime's threads.
bool InForkedChild();
[[noreturn]] void RefuseForkedChild();

}  // namespace goro::detail
