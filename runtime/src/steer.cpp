#include "steer.hpp"

#include <sched.h>

#include <utility>

#include "scheduler.hpp"

namespace goro::detail {

void SteerToThisCore(const Processor& processor) {
  const int running = scheduler.running.load(kRelaxed);
  if (running < 2) return;
  const KeepErrno keep;
  Machine& machine = *processor.machine.load(kRelaxed);
  const pid_t tid = machine.tid.load(kRelaxed);
  const int core = sched_getcpu();
  cpu_set_t& usual = machine.usual_cores;
  if (core < 0 || sched_getaffinity(tid, sizeof(usual), &usual) != 0 || !CPU_ISSET(core, &usual) ||
      running != CPU_COUNT(&usual)) {
    return;
  }
  cpu_set_t one{};
  CPU_SET(core, &one);
  machine.steered = sched_setaffinity(tid, sizeof(one), &one) == 0;
}

void EndSteering(Machine& machine) {
  if (!std::exchange(machine.steered, false)) return;
  const KeepErrno keep;
  sched_setaffinity(0, sizeof(machine.usual_cores), &machine.usual_cores);
}

}  // namespace goro::detail
