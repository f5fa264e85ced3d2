// Adjusts GOMAXPROCS while running: one more P while goroutines queue for one, one fewer while a
// core's worth goes unused.
#include <algorithm>
#include <goro/goro.hpp>

#include "absl/strings/str_format.h"
#include "load.hpp"

using namespace std::chrono_literals;

namespace {

int ChooseProcs(const goro::Stats& stats, int64_t queued, double cores) {
  if (queued > stats.procs) return std::min(stats.procs + 1, goro::NumCPU());
  if (cores < stats.procs - 1) return std::max(stats.procs - 1, 1);
  return stats.procs;
}

void RunPhase(const char* name, int goroutines, std::chrono::microseconds pause) {
  const load::Workers workers(goroutines, [pause](int /*worker*/) {
    load::Compute();
    goro::Sleep(pause);
    return 1;
  });
  const goro::Ticker ticker(100ms);
  for (int tick = 0; tick < 4; ++tick) {
    const load::Usage start = load::Usage::Now();
    ticker.C().Recv();
    const double cores = load::Usage::Now().CoresSince(start);
    const goro::Stats stats = goro::ReadStats();
    int64_t queued = stats.global_queue;
    for (const goro::ProcStats& proc : stats.per_proc) queued += proc.queued;
    const int procs = ChooseProcs(stats, queued, cores);
    goro::GOMAXPROCS(procs);
    absl::PrintF("%-5s load: %4d queued, %.2f cores: %d -> %d Ps\n", name, queued, cores,
                 stats.procs, procs);
  }
}

}  // namespace

int main() {
  goro::GOMAXPROCS(1);
  RunPhase("light", 1, 1ms);
  RunPhase("heavy", 500, 100us);
  RunPhase("light", 1, 1ms);
}
