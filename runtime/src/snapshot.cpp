#include "snapshot.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <unordered_map>
#include <vector>

#include "wait_names.hpp"

// Stacks are read across ASan's red zones, and TSan cannot see what a pause orders.
#define GORO_UNCHECKED __attribute__((no_sanitize("address", "thread"), noinline))

namespace goro::detail {
namespace {

using Rank = Snapshot::Kind::Rank;

// How long running goroutines have to reach their next tick or runtime call.
constexpr Nanos kPatience = 100 * kMillisecond;
constexpr Nanos kPollPeriod = 200 * kMicrosecond;
constexpr size_t kLargestCopy = size_t{8} << 20;
constexpr size_t kDeepestPattern = size_t{64} << 10;
constexpr size_t kPatternsPerDepth = 32;

GORO_UNCHECKED uintptr_t WordAt(uintptr_t address) {
  return *reinterpret_cast<const volatile uintptr_t*>(address);
}

// What is wanted of a record.
struct Facts {
  Snapshot::Member member;
  std::source_location created_at;
  WaitReason reason;
  Nanos parked_at;
  uintptr_t context;
  uintptr_t body;
  uintptr_t bottom;  // Both 0 until it first runs.
  uintptr_t top;
  bool internal;
};

GORO_UNCHECKED Facts ReadFacts(Goroutine& goroutine, std::pmr::memory_resource& memory) {
  const size_t name_size = goroutine.name_size;
  auto* name = static_cast<volatile char*>(name_size > 0 ? memory.allocate(name_size, 1) : nullptr);
  const auto* original = reinterpret_cast<const char*>(&goroutine.name);
  for (size_t i = 0; i < name_size; ++i) name[i] = original[i];
  const Stack* stack = goroutine.stack;
  const auto bottom = reinterpret_cast<uintptr_t>(stack != nullptr ? stack->bottom : nullptr);
  return {.member = {.id = goroutine.id,
                     .creator_id = goroutine.creator_id,
                     .name = {const_cast<char*>(name), name_size}},
          .created_at = goroutine.created_at,
          .reason = goroutine.wait_reason.load(kRelaxed),
          .parked_at = goroutine.parked_at.load(kRelaxed),
          .context = reinterpret_cast<uintptr_t>(goroutine.context.slot().load(kRelaxed)),
          .body = reinterpret_cast<uintptr_t>(goroutine.body),
          .bottom = bottom,
          .top = stack != nullptr ? bottom + (size_t{1} << stack->size_log2) - stack->top_gap : 0,
          .internal = goroutine.internal};
}

GORO_UNCHECKED Goroutine* CurrentOf(const Machine& machine) { return machine.current; }

// The stack and instruction pointers of a thread that is asleep in the kernel. A signal would tell
// more, but would end its system call with EINTR.
std::optional<Registers> AskKernel(const Machine& machine) {
  std::array<char, 256> buffer{};
  absl::SNPrintF(buffer.data(), buffer.size(), "/proc/self/task/%d/syscall",
                 machine.tid.load(kRelaxed));
  std::string_view line = ReadSmallFile(buffer.data(), buffer);
  if (line.starts_with('-')) return std::nullopt;  // In a page fault.
  Registers registers;
  for (uintptr_t* value : {&registers.pc, &registers.sp}) {
    const size_t start = line.rfind(" 0x");
    if (start == std::string_view::npos) return std::nullopt;
    std::from_chars(line.data() + start + 3, line.data() + line.size(), *value, 16);
    line = line.substr(0, start);
  }
  return registers;
}

class Collector {
 public:
  Collector(const SnapshotRequest& request, Snapshot& snapshot)
      : request_(request), snapshot_(snapshot) {}

  void Run() {
    if (request_.caller != nullptr) AddCaller();
    const Nanos deadline = now_ + kPatience;
    for (const Machine* m = FirstMachine(); m != nullptr; m = m->next_made) {
      if (m != request_.self) AddCurrentOf(*m, deadline);
    }
    std::ranges::sort(seen_);
    goroutine_pool.FindUnlocked([&](Goroutine& goroutine) {
      if (goroutine.wait_reason.load(kRelaxed) != WaitReason::kDead &&
          !std::ranges::binary_search(seen_, &goroutine) && Wanted(goroutine)) {
        AddSwitchedOut(ReadFacts(goroutine, memory_));
      }
      return false;
    });
  }

 private:
  // Where a stack that has been unwound keeps its return addresses. Another of the same depth with
  // the same words there has the same frames, and comparing is fifty times as fast as unwinding.
  struct Pattern {
    std::pmr::vector<std::pair<size_t, uintptr_t>> words;
    const Backtrace* stack;
  };

  GORO_UNCHECKED bool Wanted(const Goroutine& goroutine) const {
    return request_.filter != nullptr ? (*request_.filter)(goroutine) : !goroutine.internal;
  }

  const Backtrace* Keep(const Backtrace& stack) { return &*snapshot_.stacks.insert(stack).first; }

  void Add(Facts facts, Rank rank, std::string_view state, const Backtrace* stack) {
    if (facts.reason != WaitReason::kRunnable && facts.reason != WaitReason::kDead) {
      state = NameOf(facts.reason);
      facts.member.waited = std::max<Nanos>(now_ - facts.parked_at, 0);
      if (rank != Rank::kCaller) rank = Rank::kWaiting;
    }
    snapshot_
        .groups[{.rank = rank,
                 .goroutine = facts.body != 0,
                 .state = state,
                 .stack = stack,
                 .creator_function = facts.created_at.function_name(),
                 .creator_file = facts.created_at.file_name(),
                 .creator_line = facts.created_at.line()}]
        .push_back(facts.member);
  }

  static Facts FactsOfThread(pid_t tid, const Machine* machine) {
    Facts facts{};
    facts.member = {.id = static_cast<uint64_t>(tid), .name = tid == getpid() ? "main" : ""};
    if (machine != nullptr) {
      facts.reason = machine->own.wait_reason.load(kRelaxed);
      facts.parked_at = machine->own.parked_at.load(kRelaxed);
    }
    return facts;
  }

  void AddCaller() {
    const Machine* self = request_.self;
    Goroutine* current = self != nullptr && self->current != &self->own ? self->current : nullptr;
    seen_.push_back(current);
    if (request_.filter != nullptr && (current == nullptr || !Wanted(*current))) return;
    Add(current != nullptr ? ReadFacts(*current, memory_) : FactsOfThread(gettid(), self),
        Rank::kCaller, "running", Keep(unwinder_.Walk(*request_.caller)));
  }

  void AddCurrentOf(const Machine& machine, Nanos deadline) {
    const Machine::State state = machine.state.load();
    if (state == Machine::State::kPlain) {
      const Registers* view = machine.view.load();
      if (view == nullptr || request_.filter != nullptr) return;
      Add(FactsOfThread(machine.tid.load(kRelaxed), &machine), Rank::kActive, "running",
          Keep(unwinder_.Walk(*view)));
      return;
    }
    Goroutine* current = CurrentOf(machine);
    if (state < Machine::State::kBusy || current == &machine.own || !Wanted(*current)) return;
    seen_.push_back(current);
    const Facts facts = ReadFacts(*current, memory_);
    for (;; SleepThread(kPollPeriod)) {
      if (const Registers* view = machine.view.load()) {
        return Add(facts, Rank::kActive, state == Machine::State::kBusy ? "running" : "runnable",
                   Keep(unwinder_.Walk(*view)));
      }
      if (const Backtrace* stack = UnwindBlocked(machine, facts)) {
        return Add(facts, Rank::kActive, "syscall", stack);
      }
      if (ReadClock() > deadline) return Add(facts, Rank::kActive, "running", Keep({}));
    }
  }

  // Its call may return at any time, so this works on a copy, made while the thread used no CPU.
  const Backtrace* UnwindBlocked(const Machine& machine, const Facts& facts) {
    const clockid_t clock = machine.cpu_clock.load(kRelaxed);
    const Nanos cpu = ReadClock(clock);
    const std::optional<Registers> at = AskKernel(machine);
    if (!at || at->sp < facts.bottom || at->sp >= facts.top || !request_.stacks_are_still) {
      return nullptr;
    }
    copy_.resize(std::min(facts.top - at->sp, kLargestCopy) / sizeof(uintptr_t));
    for (size_t i = 0; i < copy_.size(); ++i) copy_[i] = WordAt(at->sp + i * sizeof(uintptr_t));
    if (ReadClock(clock) != cpu || machine.view.load() != nullptr) return nullptr;
    return Keep(unwinder_.WalkCopy(at->pc, copy_, at->sp));
  }

  void AddSwitchedOut(const Facts& facts) {
    if (facts.top == 0) {
      Backtrace start;
      start.Add(facts.body);
      return Add(facts, Rank::kActive, "runnable, not started", Keep(start));
    }
    const bool saved = facts.context >= facts.bottom && facts.context < facts.top;
    Add(facts, Rank::kActive, "runnable",
        saved && request_.stacks_are_still ? UnwindSaved(facts.context, facts.top) : Keep({}));
  }

  const Backtrace* UnwindSaved(uintptr_t context, uintptr_t top) {
    const size_t depth = top - context;
    std::pmr::vector<Pattern>& patterns = patterns_[depth];
    for (const Pattern& pattern : patterns) {
      const auto matches = [&](auto word) { return WordAt(context + word.first) == word.second; };
      if (std::ranges::all_of(pattern.words, matches)) return pattern.stack;
    }
    const Backtrace* stack = Keep(unwinder_.Walk({.pc = WordAt(context + kSavedAt.pc),
                                                  .sp = context + kSavedAt.sp,
                                                  .fp = WordAt(context + kSavedAt.fp)}));
    if (stack->reached_entry && stack->omitted == 0 && depth <= kDeepestPattern &&
        patterns.size() < kPatternsPerDepth) {
      Pattern pattern{decltype(Pattern::words)(&memory_), stack};
      for (size_t offset = 0; offset < depth; offset += sizeof(uintptr_t)) {
        const uintptr_t word = WordAt(context + offset);
        if (std::ranges::count(stack->frames(), word - 1) > 0) {
          pattern.words.emplace_back(offset, word);
        }
      }
      patterns.push_back(std::move(pattern));
    }
    return stack;
  }

  const SnapshotRequest& request_;
  Snapshot& snapshot_;
  std::pmr::memory_resource& memory_ = *snapshot_.groups.get_allocator().resource();
  const Nanos now_ = ReadClock();
  const Unwinder unwinder_;
  std::pmr::vector<const Goroutine*> seen_{&memory_};  // Those that are on a thread.
  std::pmr::vector<uintptr_t> copy_{&memory_};
  std::pmr::unordered_map<size_t, std::pmr::vector<Pattern>> patterns_{&memory_};  // By depth.
};

}  // namespace

void TakeSnapshot(const SnapshotRequest& request, Snapshot& snapshot) {
  Collector(request, snapshot).Run();
}

}  // namespace goro::detail
