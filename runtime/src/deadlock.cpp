// There is a deadlock if two looks find the same standstill, and no goroutine that is runnable or
// waits for the outside world is found in between. At a standstill no P runs, no alarm is pending,
// there is no OutsideWaker, and each thread of the process is a resting one of ours or is parked in
// goro. Anything that happens in between takes a turn of a P or wakes a plain thread, and so shows.
//
// An idle process pays for little of that: the cheap tests come first, and the goroutine that
// disproved a deadlock last time usually still does.
#include "deadlock.hpp"

#include <charconv>
#include <optional>

#include "fatal.hpp"
#include "goro/detail/idle_thread.hpp"
#include "goro/detail/sanitizers.hpp"
#include "scheduler.hpp"

namespace goro::detail {
namespace {

Atomic<int64_t> outside_wakers{0};

// Each sum changes with any of its terms, since those only grow.
struct Standstill {
  uint64_t turns = 0;
  uint64_t plain_parks = 0;
  uint64_t plain_tids = 0;

  bool operator==(const Standstill&) const = default;
};

struct Look {
  Standstill standstill;
  Nanos idle_since = kNever;  // The earliest that a thread gave to ReportThreadIdle.
};

// The janitor's.
std::optional<Standstill> previous;
Nanos previous_since = 0;
const Goroutine* witness = nullptr;

// The threads that are alive. It is 0 if /proc cannot be read.
int CountThreads() {
  constexpr int kFieldsFromStateToCount = 17;
  std::array<char, 512> buffer{};
  std::string_view stat = ReadSmallFile("/proc/self/stat", buffer);
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string_view::npos) return 0;
  stat.remove_prefix(name_end + 2);
  const bool main_has_ended = stat.starts_with('Z');
  for (int i = 0; i < kFieldsFromStateToCount; ++i) stat.remove_prefix(stat.find(' ') + 1);
  int count = 0;
  std::from_chars(stat.data(), stat.data() + stat.size(), count);
  return count - (main_has_ended ? 1 : 0);
}

// Returns false if the thread may yet wake somebody.
bool AddPlainThread(const Machine& machine, Look& look) {
  look.standstill.plain_tids += static_cast<uint64_t>(machine.tid.load());
  if (machine.view.load() != nullptr && !MayYetRun(machine.own)) {
    look.standstill.plain_parks += static_cast<uint64_t>(machine.own.parked_at.load());
    return true;
  }
  const Nanos idle_since = machine.idle_since.load();
  look.idle_since = std::min(look.idle_since, idle_since);
  return idle_since != 0;
}

std::optional<Look> FindStandstill() {
  if (scheduler.running.load() > 0 || outside_wakers.load() > 0) return std::nullopt;
  Look look;
  for (const Processor* processor : AllProcessors()) {
    if (processor->timers.size() > 0) return std::nullopt;
    look.standstill.turns += processor->turns.load();
  }
  for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
    const Machine::State state = m->state.load();
    if (state == Machine::State::kBusy) return std::nullopt;
    if (state == Machine::State::kPlain && !AddPlainThread(*m, look)) return std::nullopt;
  }
  if (!OnlyOursCanWake()) return std::nullopt;
  return look;
}

}  // namespace

bool MayYetRun(const Goroutine& goroutine) {
  const WaitReason reason = goroutine.wait_reason.load();
  return reason == WaitReason::kRunnable || reason >= WaitReason::kIo;
}

bool OnlyOursCanWake() {
  int known = kThreadSanitizer ? 1 : 0;  // It has a thread of its own.
  for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
    if (m->state.load() != Machine::State::kUnused) ++known;
  }
  return outside_wakers.load() == 0 && CountThreads() == known;
}

void LookForDeadlock() {
  const std::optional<Look> look =
      witness != nullptr && MayYetRun(*witness) ? std::nullopt : FindStandstill();
  if (!look) return previous.reset();
  if (previous != look->standstill) {
    previous = look->standstill;
    previous_since = ReadClock();
    return;
  }
  if (look->idle_since < previous_since) return;
  witness = goroutine_pool.FindUnlocked(MayYetRun);
  if (witness != nullptr) return;
  FullFence();
  if (const std::optional<Look> again = FindStandstill(); again && again->standstill == previous) {
    FatalElsewhere("all goroutines are asleep - deadlock!");
  }
}

void ForgetWitness(const Goroutine& unmapped) {
  if (witness == &unmapped) witness = nullptr;
}

void ReportThreadIdle(TimePoint start) {
  const Entry entry;
  AsMachine(entry.thread()).idle_since.store(ToNanos(start));
}

OutsideWaker::OutsideWaker() { outside_wakers.fetch_add(1); }
OutsideWaker::~OutsideWaker() { outside_wakers.fetch_sub(1); }

}  // namespace goro::detail
