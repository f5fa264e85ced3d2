// Nothing stops for a resize. New Ps join the idle list. A surplus P retires when its thread next
// does housekeeping, is preempted or blocks, and its goroutines then go to the global queue. Its
// timers stay in its heap, which a remaining P looks after.
#include "resize.hpp"

#include <algorithm>

#include "cpu_limit.hpp"
#include "scheduler.hpp"
#include "settings.hpp"

namespace goro {
namespace detail {
namespace {

bool chosen_by_user = false;  // Under the scheduler's lock.

void Resize(SchedulerLock& lock, int count) {
  for (int id = processor_table.made.load(kRelaxed); id < count; ++id) {
    processor_table.slots[id] = new (MapMemory(sizeof(Processor), "a P")) Processor(id);
    processor_table.made.store(id + 1, kRelease);
  }
  processor_table.wanted.store(count, kRelaxed);
  for (Processor* processor : AllProcessors()) {
    const Processor::State state = processor->state.load(kRelaxed);
    if (!Retiring(*processor)) {
      if (state == Processor::State::kDead && !lock.GiveToSuspended(*processor)) {
        lock.MakeIdle(*processor, false);
      }
    } else if (state == Processor::State::kIdle) {
      scheduler.idle.Remove(processor);
      lock.Retire(*processor);
    } else {
      processor->Poke();
    }
  }
  lock.SetWatch(scheduler.watch.state());
}

}  // namespace

void InitProcessors() {
  const int count = GetSettings().procs > 0 ? GetSettings().procs : DefaultProcs();
  SchedulerLock lock;
  chosen_by_user = GetSettings().procs > 0;
  Resize(lock, count);
}

void FollowCpuLimit() {
  if (const SchedulerLock lock; chosen_by_user) return;
  const int count = DefaultProcs();
  SchedulerLock lock;
  if (!chosen_by_user && count != Procs()) Resize(lock, count);
}

}  // namespace detail

int GOMAXPROCS(int n) {
  detail::Entry entry;
  if (n < 1) return detail::Procs();
  detail::SchedulerLock lock;
  const int old = detail::Procs();
  detail::chosen_by_user = true;
  detail::Resize(lock, std::min(n, kMaxProcs));
  return old;
}

}  // namespace goro
