// The measuring tools that all workloads share.
#include "workload.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace bench {

Workloads& AllWorkloads() {
  static Workloads all;
  return all;
}

Servers& AllServers() {
  static Servers all;
  return all;
}

bool AddWorkloads(Workloads workloads) {
  AllWorkloads().merge(workloads);
  return true;
}

bool AddServers(Servers servers) {
  AllServers().merge(servers);
  return true;
}

Result PerOp(int64_t ops, const std::function<int64_t()>& body) {
  const auto start = Clock::now();
  const int64_t checksum = body();
  const std::chrono::duration<double, std::nano> elapsed = Clock::now() - start;
  return {elapsed.count() / static_cast<double>(ops), "ns/op", checksum};
}

Result Median(std::vector<Clock::duration> samples) {
  std::ranges::sort(samples);
  const std::chrono::duration<double, std::micro> middle = samples[samples.size() / 2];
  return {middle.count(), "us-median", std::ssize(samples)};
}

uint64_t Burn(uint64_t x, int rounds) {
  asm volatile("" : "+r"(x));  // Keeps a call with constant arguments inside its loop.
  for (int i = 0; i < rounds; ++i) {
    x ^= x << 13;
    x ^= x >> 7;
    x ^= x << 17;
  }
  return x;
}

int64_t ResidentBytes() {
  std::ifstream status("/proc/self/status");
  if (!status) throw std::runtime_error("cannot read /proc/self/status");
  int64_t total = 0;
  for (std::string line; std::getline(status, line);) {
    std::string key;
    int64_t kib = 0;
    std::istringstream(line) >> key >> kib;
    if (key == "VmRSS:" || key == "VmPTE:") total += kib * 1024;
  }
  return total;
}

}  // namespace bench
