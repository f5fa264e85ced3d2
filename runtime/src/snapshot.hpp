// What every goroutine was doing at one moment. Nothing here calls malloc.
#pragma once

#include <deque>
#include <map>
#include <memory_resource>
#include <set>
#include <source_location>
#include <string_view>

#include "arena.hpp"
#include "backtrace.hpp"
#include "dump.hpp"
#include "machine.hpp"

namespace goro::detail {

struct Snapshot {
  // A goroutine or a plain thread.
  struct Member {
    uint64_t id = 0;
    uint64_t creator_id = 0;
    Nanos waited = -1;  // Negative if it is not waiting.
    std::string_view name;
  };

  // What the members of a group have in common.
  struct Kind {
    enum class Rank : uint8_t { kCaller, kActive, kWaiting };

    Rank rank = Rank::kWaiting;
    bool goroutine = true;
    std::string_view state;
    const Backtrace* stack = nullptr;
    const char* creator_function = nullptr;
    const char* creator_file = nullptr;
    uint32_t creator_line = 0;

    auto operator<=>(const Kind&) const = default;
  };

  explicit Snapshot(Arena& arena) : stacks(arena.resource()), groups(arena.resource()) {}

  std::pmr::set<Backtrace> stacks;
  std::pmr::map<Kind, std::pmr::deque<Member>> groups;
};

struct SnapshotRequest {
  const Machine* self = nullptr;            // Null on a thread that has not called goro.
  const Registers* caller = nullptr;        // Its stack; or null to leave it out.
  const GoroutineFilter* filter = nullptr;  // Null for users' goroutines and plain threads.
  bool stacks_are_still = true;
};

// Call it during a pause.
void TakeSnapshot(const SnapshotRequest& request, Snapshot& snapshot);

}  // namespace goro::detail
