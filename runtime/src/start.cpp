#include "start.hpp"

#include "exit.hpp"
#include "fatal.hpp"
#include "fences.hpp"
#include "overflow.hpp"
#include "poller.hpp"
#include "preempt.hpp"
#include "resize.hpp"
#include "stack.hpp"
#include "threads.hpp"

namespace goro::detail {

void StartRuntime() {
  if (InForkedChild()) RefuseForkedChild();
  [[maybe_unused]] static const bool started = [] {
    RegisterFences();
    InitStacks();
    InitPoller();
    InitOverflowHandler();
    InitPreemption();
    InitFatalErrors();
    InitExit();
    InitProcessors();
    StartThreads();
    return true;
  }();
}

}  // namespace goro::detail
