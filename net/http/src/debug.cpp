// The runtime's statistics and goroutines, as pages.
#include "goro/net/http/debug.hpp"

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "goro/debug.hpp"
#include "goro/runtime.hpp"

namespace goro::http {
namespace {

// Writes Prometheus's text format, version 0.0.4.
class Metrics {
 public:
  explicit Metrics(const Stats& stats) : stats_(stats) {}

  void Gauge(absl::string_view name, absl::string_view help, int64_t value) {
    Declare(name, "gauge", help);
    absl::StrAppend(&text_, "goro_", name, " ", value, "\n");
  }

  void Counter(absl::string_view name, absl::string_view help, uint64_t value) {
    Declare(name, "counter", help);
    absl::StrAppend(&text_, "goro_", name, " ", value, "\n");
  }

  template <class T>
  void PerProc(absl::string_view name, absl::string_view type, absl::string_view help,
               T ProcStats::* field) {
    Declare(name, type, help);
    for (size_t p = 0; p < stats_.per_proc.size(); ++p) {
      absl::StrAppend(&text_, "goro_", name, "{p=\"", p, "\"} ", stats_.per_proc[p].*field, "\n");
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  void Declare(absl::string_view name, absl::string_view type, absl::string_view help) {
    absl::StrAppend(&text_, "# HELP goro_", name, " ", help, "\n# TYPE goro_", name, " ", type,
                    "\n");
  }

  const Stats& stats_;
  std::string text_;
};

void ServeText(ResponseWriter& w, std::string_view type, std::string_view text) {
  w.Header().Set("Content-Type", type);
  w.Header().Set("X-Content-Type-Options", "nosniff");
  w.Header().Set("Cache-Control", "no-store");
  w.Write(text);
}

}  // namespace

void ServeGoroutines(ResponseWriter& w, Request& /*r*/) {
  ServeText(w, "text/plain; charset=utf-8", DumpGoroutines());
}

void ServeMetrics(ResponseWriter& w, Request& /*r*/) {
  const Stats stats = ReadStats();
  Metrics page(stats);
  page.Gauge("goroutines", "Goroutines that have started and not ended.", stats.goroutines);
  page.Gauge("procs", "Ps, which is GOMAXPROCS.", stats.procs);
  page.Gauge("idle_procs", "Ps with nothing to run.", stats.idle_procs);
  page.Gauge("threads", "Threads that run goroutines, in any state.", stats.threads);
  page.Gauge("idle_threads", "Threads with nothing to run.", stats.idle_threads);
  page.Gauge("suspended_threads", "Threads whose preempted or locked goroutine waits for a P.",
             stats.suspended_threads);
  page.Gauge("global_queue_length", "Runnable goroutines in the global queue.", stats.global_queue);
  page.Counter("spawned_total", "Goroutines started.", stats.spawned);
  page.Counter("handoffs_total", "Times that a P left a blocked thread.", stats.handoffs);
  page.Counter("steals_total", "Times that a P took work from another.", stats.steals);
  page.Counter("preemptions_total", "Times that a goroutine was preempted.", stats.preemptions);
  page.PerProc("proc_queue_length", "gauge", "Runnable goroutines in a P's queue.",
               &ProcStats::queued);
  page.PerProc("proc_timers", "gauge", "Timers on a P.", &ProcStats::timers);
  page.PerProc("proc_switches_total", "counter", "Switches between goroutines on a P.",
               &ProcStats::switches);
  ServeText(w, "text/plain; version=0.0.4; charset=utf-8", page.text());
}

}  // namespace goro::http
