// How many Ps the process's share of the machine calls for.
#pragma once

#include <optional>
#include <string>

namespace goro::detail {

// The least CPU quota, in CPUs, of the process's cgroup (v1 or v2) and those above it. Paths are
// looked up below `root`, which is empty but in tests.
std::optional<double> CgroupCpuLimit(const std::string& root);

// As Go chooses: the limit is rounded up, and is at least two.
int DefaultProcs(int cpus, std::optional<double> cgroup_limit);

// From the affinity and the limit as they are now.
int DefaultProcs();

}  // namespace goro::detail
