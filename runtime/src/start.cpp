#include "start.hpp"

#include "debugger.hpp"
#include "exit.hpp"
#include "fatal.hpp"
#include "fences.hpp"
#include "overflow.hpp"
#include "poller.hpp"
#include "preempt.hpp"
#include "resize.hpp"
#include "stack.hpp"
#include "threads.hpp"
#include "trace.hpp"

namespace goro::detail {

void StartRuntime() {
  if (InForkedChild()) RefuseForkedChild();
  [[maybe_unused]] static const bool started = [] {
    RegisterFences();
    InitStacks();
    InitPoller();
    InitOverflowHandler();
    InitPreemption();
    PublishLayout();
    InitTrace();  // Exit undoes these three in reverse.
    InitFatalErrors();
    InitExit();
    InitProcessors();
    StartThreads();
    return true;
  }();
}

}  // namespace goro::detail
