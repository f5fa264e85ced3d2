// What the environment asks of the runtime.
#pragma once

#include <cstddef>
#include <string>

#include "system.hpp"

namespace goro::detail {

inline constexpr size_t kMinStackSize = size_t{16} << 10;
inline constexpr size_t kMaxStackSize = size_t{1} << 30;

struct Settings {
  int procs = 0;  // 0 follows the CPU limit.
  size_t stack_size = size_t{256} << 10;
  Nanos schedtrace_period = 0;
  std::string trace_file;
  bool preempt = true;
  bool mprotect_guards = false;
};

// Null and empty values count as unset. A bad one gets a line on stderr, and the default.
Settings ParseSettings(const char* gomaxprocs, const char* stack_size, const char* debug);

// From the environment, as it was at first use.
const Settings& GetSettings();

}  // namespace goro::detail
