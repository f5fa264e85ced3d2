// Runs three kinds of load at 1, 2, 4, 8 and 16 Ps, and shows what each number buys and costs.
#include <unistd.h>

#include <goro/goro.hpp>

#include "absl/strings/str_format.h"
#include "load.hpp"

using namespace std::chrono_literals;

namespace {

int ComputeThenYield(int /*worker*/) {
  load::Compute();
  goro::Gosched();
  return 1;
}

int BlockInKernel(int /*worker*/) {
  usleep(5000);  // Bare, as a database driver would block.
  return 1;
}

int TalkToEcho(int /*worker*/) {
  constexpr int kRoundTrips = 2000;
  const goro::Chan<int> requests;
  const goro::Chan<int> replies;
  goro::Go([requests, replies] {
    for (const int request : requests) replies.Send(request);
  });
  for (int i = 0; i < kRoundTrips; ++i) {
    requests.Send(i);
    replies.Recv();
  }
  requests.Close();
  return kRoundTrips;
}

void Measure(const char* name, int (*job)(int)) {
  for (const int procs : {1, 2, 4, 8, 16}) {
    goro::GOMAXPROCS(procs);
    const load::Workers workers(32, job);
    goro::Sleep(50ms);
    const int64_t before = workers.done();
    const load::Usage start = load::Usage::Now();
    goro::Sleep(200ms);
    const auto done = static_cast<double>(workers.done() - before);
    const load::Usage end = load::Usage::Now();
    const double seconds = end.wall - start.wall;
    absl::PrintF("%-9s %3d %12.0f %6.2f %11.0f\n", name, procs, done / seconds,
                 end.CoresSince(start), (end.context_switches - start.context_switches) / seconds);
  }
}

}  // namespace

int main() {
  absl::PrintF("32 goroutines on %d CPUs\n%-9s %3s %12s %6s %11s\n", goro::NumCPU(), "load", "Ps",
               "ops/s", "cores", "switches/s");
  Measure("computing", ComputeThenYield);
  Measure("blocking", BlockInKernel);
  Measure("channels", TalkToEcho);
}
