#include "cpu_limit.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <memory>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "goro/runtime.hpp"

namespace goro {
namespace detail {
namespace {

using Fields = std::vector<absl::string_view>;

// Empty if it cannot be read. An ifstream would leak its descriptor to a child process.
std::string ReadFile(const std::string& path) {
  std::string text;
  if (FILE* file = std::fopen(path.c_str(), "re")) {
    std::array<char, 4096> block{};
    while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
      text.append(block.data(), size);
    }
    std::fclose(file);
  }
  return text;
}

bool ListsCpu(absl::string_view controllers) {
  return absl::c_linear_search(Fields(absl::StrSplit(controllers, ',')), "cpu");
}

struct Cgroup {
  bool v1 = false;
  std::string path;
};

// A v1 hierarchy that has the cpu controller takes it from v2.
std::optional<Cgroup> FindCgroup(const std::string& root) {
  std::optional<Cgroup> found;
  const std::string table = ReadFile(root + "/proc/self/cgroup");
  for (const absl::string_view line : absl::StrSplit(table, '\n')) {
    const Fields fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    if (ListsCpu(fields[1])) return Cgroup{true, std::string(fields[2])};
    if (fields[0] == "0") found = Cgroup{false, std::string(fields[2])};
  }
  return found;
}

std::optional<double> LimitIn(const std::string& folder, bool v1) {
  const std::string text = v1 ? absl::StrCat(ReadFile(folder + "/cpu.cfs_quota_us"), " ",
                                             ReadFile(folder + "/cpu.cfs_period_us"))
                              : ReadFile(folder + "/cpu.max");
  const Fields fields = absl::StrSplit(text, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  double quota = 0;
  double period = 0;
  if (fields.size() != 2 || !absl::SimpleAtod(fields[0], &quota) ||
      !absl::SimpleAtod(fields[1], &period) || quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return quota / period;
}

std::optional<double> LeastLimit(const std::string& mount, absl::string_view below, bool v1) {
  std::string folder = mount;
  std::optional<double> least = LimitIn(folder, v1);
  for (const absl::string_view step : absl::StrSplit(below, '/', absl::SkipEmpty())) {
    absl::StrAppend(&folder, "/", step);
    const std::optional<double> limit = LimitIn(folder, v1);
    if (limit && (!least || *limit < *least)) least = limit;
  }
  return least;
}

}  // namespace

std::optional<double> CgroupCpuLimit(const std::string& root) {
  const std::optional<Cgroup> cgroup = FindCgroup(root);
  if (!cgroup) return std::nullopt;
  const std::string mounts = ReadFile(root + "/proc/self/mountinfo");
  for (const absl::string_view line : absl::StrSplit(mounts, '\n')) {
    // proc(5): "ID PARENT DEVICE ROOT POINT OPTIONS [TAG...] - TYPE SOURCE OPTIONS".
    const std::pair<absl::string_view, absl::string_view> halves = absl::StrSplit(line, " - ");
    const Fields where = absl::StrSplit(halves.first, ' ');
    const Fields what = absl::StrSplit(halves.second, ' ');
    if (where.size() < 5 || what.size() < 3) continue;
    if (cgroup->v1 ? what[0] != "cgroup" || !ListsCpu(what[2]) : what[0] != "cgroup2") continue;
    std::string mounted;
    std::string point;
    if (!absl::CUnescape(where[3], &mounted) || !absl::CUnescape(where[4], &point)) continue;
    absl::string_view below = cgroup->path;
    if (absl::ConsumePrefix(&below, absl::StripSuffix(mounted, "/")) &&
        (below.empty() || below.front() == '/')) {
      return LeastLimit(root + point, below, cgroup->v1);
    }
  }
  return std::nullopt;
}

int DefaultProcs(int cpus, std::optional<double> cgroup_limit) {
  const double limit = std::max(2.0, std::ceil(cgroup_limit.value_or(kMaxProcs)));
  return static_cast<int>(std::min<double>(std::min(cpus, kMaxProcs), limit));
}

int DefaultProcs() { return DefaultProcs(NumCPU(), CgroupCpuLimit("")); }

}  // namespace detail

int NumCPU() {
  std::array<cpu_set_t, 8> cpus{};  // The kernel's largest configuration, 8,192.
  if (sched_getaffinity(getpid(), sizeof(cpus), cpus.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof(cpus), cpus.data());
}

}  // namespace goro
