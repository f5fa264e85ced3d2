#include "janitor.hpp"

#include <algorithm>
#include <vector>

#include "deadlock.hpp"
#include "pause.hpp"
#include "resize.hpp"
#include "scheduler.hpp"
#include "settings.hpp"
#include "stats.hpp"

namespace goro::detail {
namespace {

// A running P flushes its caches when asked, and the next round then frees what they held.
void ReturnMemory() {
  for (Processor* processor : AllProcessors()) {
    const SchedulerLock lock;
    const Processor::State state = processor->state.load(kRelaxed);
    if (state == Processor::State::kIdle || state == Processor::State::kDead) {
      FlushCaches(*processor);
    } else {
      processor->flush_caches.store(true, kRelaxed);
    }
  }
  TrimStacks();
  const InspectionLock no_dump(CurrentMachine());
  goroutine_pool.Trim([](Goroutine& /*unused*/) {}, ForgetWitness);
}

struct Chore {
  void (*run)();
  Nanos period;
  Nanos due = ReadClock() + period;
};

}  // namespace

void RunJanitor() {
  std::vector<Chore> chores{
      {ReturnMemory, 3 * kSecond}, {FollowCpuLimit, kSecond}, {LookForDeadlock, kDeadlockPeriod}};
  if (const Nanos period = GetSettings().schedtrace_period; period > 0) {
    chores.push_back({PrintSchedulerTrace, period});
  }
  while (true) {
    Chore& next = *std::ranges::min_element(chores, {}, &Chore::due);
    if (const Nanos wait = next.due - ReadClock(); wait > 0) {
      SleepThread(wait);
    } else {
      next.run();
      next.due = ReadClock() + next.period;
    }
  }
}

}  // namespace goro::detail
