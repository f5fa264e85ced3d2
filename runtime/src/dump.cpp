#include "dump.hpp"

#include <algorithm>
#include <tuple>

#include "absl/strings/match.h"
#include "goro/debug.hpp"
#include "pause.hpp"
#include "snapshot.hpp"
#include "symbols.hpp"

namespace goro {
namespace detail {
namespace {

using Member = Snapshot::Member;
using Members = std::pmr::deque<Member>;

constexpr int kMostRunsListed = 100;
constexpr size_t kLineWidth = 100;
constexpr Nanos kPausePatience = 200 * kMillisecond;
constexpr int kPauseTries = 10;

// ` "name"`, or nothing for no name. It ends in a NUL.
std::array<char, 4 * sizeof(Goroutine::name) + 4> Quote(std::string_view name) {
  decltype(Quote(name)) quoted{};
  if (name.empty()) return quoted;
  char* end = std::ranges::copy(std::string_view(" \""), quoted.data()).out;
  for (const unsigned char c : name) {
    if (c < ' ' || c == '"' || c == '\\' || c == 0x7f) {
      end += absl::SNPrintF(end, 5, "\\x%02x", c);
    } else {
      *end++ = static_cast<char>(c);
    }
  }
  *end = '"';
  return quoted;
}

// absl::string_view need not be std::string_view.
absl::string_view Text(std::string_view text) { return {text.data(), text.size()}; }

// Whether a frame is part of how goro calls, or is called by, its user's code.
bool IsPlumbing(const SourceFrame& frame) {
  constexpr std::array<std::string_view, 6> kPrefixes{
      "goro_", "__libc_start_", "_start", "start_thread", "clone3", "_Unwind_RaiseException"};
  constexpr std::string_view kThisFile = __FILE__;
  const auto named = [&](std::string_view prefix) { return frame.function.starts_with(prefix); };
  const auto in = [&](std::string_view folder) {
    return absl::StrContains(Text(frame.file), Text(folder));
  };
  if (std::ranges::any_of(kPrefixes, named)) return true;
  if (named("goro::detail::")) {
    // Without debug information, a goroutine's whole body may have been inlined into a template.
    return frame.line != 0 || frame.function.find('<') == std::string_view::npos;
  }
  if (frame.line == 0 || named("goro::")) return false;
  // What has internal linkage is named without its scope.
  if (in("/include/goro/")) return named("operator") || named("_FUN") || named("__invoke");
  if (in("/include/c++/"))
    return named("std::_") || named("_") || named("std::apply<") || named("apply<");
  return in(kThisFile.substr(0, kThisFile.rfind('/') + 1));
}

class Formatter {
 public:
  explicit Formatter(std::pmr::memory_resource* memory) : text_(memory) {}

  std::string_view Format(const Snapshot::Kind& kind, Members& members) {
    text_.clear();
    PrintHeading(kind, members);
    if (members.size() > 1) PrintMembers(members);
    PrintStack(*kind.stack);
    if (kind.creator_line != 0) PrintCreator(kind, members);
    return text_;
  }

  std::string_view Format(const Backtrace& stack) {
    text_.clear();
    PrintStack(stack);
    return text_;
  }

 private:
  friend void AbslFormatFlush(Formatter* self, absl::string_view part) {
    self->text_.append(part.data(), part.size());
  }

  template <class... Args>
  void Print(const absl::FormatSpec<Args...>& format, const Args&... args) {
    absl::Format(this, format, args...);
  }

  void PrintDuration(Nanos time) {
    const int64_t seconds = time / kSecond;
    if (seconds == 0) return Print("%dms", time / kMillisecond);
    if (seconds < 60) return Print("%d.%ds", seconds, time % kSecond * 10 / kSecond);
    if (seconds < 3600) return Print("%dm%02ds", seconds / 60, seconds % 60);
    Print("%dh%02dm", seconds / 3600, seconds / 60 % 60);
  }

  void PrintHeading(const Snapshot::Kind& kind, const Members& members) {
    const char* noun = kind.goroutine ? "goroutine" : "thread";
    if (members.size() == 1) {
      Print("%s %d%s", noun, members[0].id, Quote(members[0].name).data());
    } else {
      Print("%d %ss", members.size(), noun);
    }
    Print(" [%s", Text(kind.state));
    const auto [least, most] = std::ranges::minmax(members, {}, &Member::waited);
    if (least.waited >= 0) {
      Print(", ");
      PrintDuration(least.waited);
      if (most.waited - least.waited > most.waited / 10 + kMillisecond) {
        Print(" to ");
        PrintDuration(most.waited);
      }
    }
    Print("]:\n");
  }

  // Named ones first, and consecutive ids of one name as a range.
  void PrintMembers(Members& members) {
    const auto key = [](const Member& member) { return std::pair(member.name.empty(), member.id); };
    if (!std::ranges::is_sorted(members, {}, key)) std::ranges::sort(members, {}, key);
    size_t line_start = text_.size();
    Print("  ids:");
    auto first = members.begin();
    for (int runs = 0; first != members.end() && runs < kMostRunsListed; ++runs) {
      auto last = std::adjacent_find(first, members.end(), [](const Member& a, const Member& b) {
        return a.id + 1 != b.id || a.name != b.name;
      });
      if (last == members.end()) --last;
      if (runs > 0) Print(",");
      if (runs > 0 && text_.size() - line_start + first->name.size() + 20 > kLineWidth) {
        line_start = text_.size() + 1;
        Print("\n      ");
      }
      Print(" %d", first->id);
      if (last != first) Print("-%d", last->id);
      Print("%s", Quote(first->name).data());
      first = last + 1;
    }
    if (first != members.end()) Print(" and %d more", members.end() - first);
    Print("\n");
  }

  void PrintStack(const Backtrace& stack) {
    if (stack.size == 0) return Print("    (stack unavailable)\n");
    const size_t start = text_.size();
    for (const bool everything : {false, true}) {
      if (text_.size() > start) break;
      const std::span frames = stack.frames();
      const size_t inner = stack.omitted > 0 ? Backtrace::kInnermost : frames.size();
      PrintFrames(frames.first(inner), everything);
      if (stack.omitted > 0) Print("    ... %d more frames\n", stack.omitted);
      PrintFrames(frames.subspan(inner), everything);
    }
  }

  void PrintFrames(std::span<const uintptr_t> frames, bool everything) {
    for (size_t i = 0; i < frames.size();) {
      const uintptr_t pc = frames[i];
      Symbolize(pc, [&](const SourceFrame& frame) {
        if (!everything && IsPlumbing(frame)) return;
        if (frame.line != 0) {
          Print("    %s at %s:%d\n", Text(frame.function), Text(frame.file), frame.line);
        } else {
          Print("    %s in %s+%#x\n", Text(frame.function), Text(frame.file), frame.offset);
        }
      });
      const size_t first = i;
      while (i < frames.size() && frames[i] == pc) ++i;
      if (i - first > 1) Print("    ... %d more of the same\n", i - first - 1);
    }
  }

  void PrintCreator(const Snapshot::Kind& kind, const Members& members) {
    const std::string_view function = kind.creator_function;
    Print("  created by %s at %s:%d",
          Text(function.substr(0, function.find(" ["))),  // Drops "[with T = ...]".
          kind.creator_file, kind.creator_line);
    const auto [least, most] = std::ranges::minmax(members, {}, &Member::creator_id);
    if (least.creator_id != 0 && least.creator_id == most.creator_id) {
      Print(" in goroutine %d", least.creator_id);
    }
    Print("\n");
  }

  std::pmr::string text_;
};

// The work is done on another stack, since the caller's may be as small as 16 KiB.
[[gnu::always_inline]] inline std::string Dump(const GoroutineFilter* filter) {
  Arena arena;
  void* const stack = arena.NewStack();
  Snapshot snapshot(arena);
  Registers caller;
  goro_capture_registers(&caller);
  for (int tries = 1;; ++tries) {
    const Entry entry;
    Machine& self = AsMachine(entry.thread());
    const InspectionLock lock(&self);
    const bool still = BeginPause(&self, ReadClock() + kPausePatience);
    const bool last = still || tries == kPauseTries;
    if (last) CallOnStack(stack, [&] { TakeSnapshot({&self, &caller, filter, still}, snapshot); });
    EndPause();
    if (last) break;
    SleepThread(kMillisecond);
  }
  std::pmr::string text(arena.resource());
  CallOnStack(stack,
              [&] { FormatSnapshot(snapshot, [&](std::string_view part) { text += part; }); });
  return std::string(text);
}

}  // namespace

std::array<char, 432> Label(const Goroutine& goroutine) {
  std::array<char, 432> label{};
  absl::SNPrintF(label.data(), label.size(), "goroutine %d%s", goroutine.id,
                 Quote({goroutine.name.data(), goroutine.name_size}).data());
  return label;
}

void FormatSnapshot(Snapshot& snapshot, absl::FunctionRef<void(std::string_view)> write) {
  std::pmr::memory_resource* memory = snapshot.groups.get_allocator().resource();
  Formatter formatter(memory);
  // Stacks that differ only in what is not shown, such as the way that they took a lock, are one.
  std::pmr::map<std::pmr::string, const Backtrace*> first_with_text(memory);
  decltype(snapshot.groups) merged(memory);
  for (auto& [kind, members] : snapshot.groups) {
    Snapshot::Kind shown = kind;
    shown.stack = first_with_text.emplace(formatter.Format(*kind.stack), kind.stack).first->second;
    Members& all = merged[shown];
    if (all.size() < members.size()) all.swap(members);
    all.insert(all.end(), members.begin(), members.end());
    write("");
  }
  // Small groups come first: the one that differs is usually the one to look at.
  std::pmr::vector<decltype(snapshot.groups)::pointer> groups(memory);
  for (auto& group : merged) groups.push_back(&group);
  std::ranges::sort(groups, {}, [](const auto* group) {
    const auto& [kind, members] = *group;
    return std::tuple(kind.rank, kind.goroutine, members.size(), members.front().id);
  });
  for (auto* group : groups) {
    if (group != groups.front()) write("\n");
    write(formatter.Format(group->first, group->second));
  }
}

std::string DumpGoroutinesIf(GoroutineFilter filter) { return Dump(&filter); }

}  // namespace detail

std::string DumpGoroutines() { return detail::Dump(nullptr); }

}  // namespace goro
