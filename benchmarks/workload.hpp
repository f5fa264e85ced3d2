// What a workload is, and the measuring tools that all workloads share.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <goro/goro.hpp>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

// Lower values are better. A workload and its Go twin give the same checksum.
struct Result {
  double value = 0;
  std::string_view unit;
  int64_t checksum = 0;
};

using Workloads = std::map<std::string, Result (*)(), std::less<>>;
// A server runs until it fails.
using Servers = std::map<std::string, absl::Status (*)(std::string_view address), std::less<>>;

Workloads& AllWorkloads();
Servers& AllServers();

// Each file adds its own from a static initializer, as its Go twin does from init. Returns true.
bool AddWorkloads(Workloads workloads);
bool AddServers(Servers servers);

// Times `body`, which performs `ops` operations and returns their checksum.
Result PerOp(int64_t ops, const std::function<int64_t()>& body);

Result Median(std::vector<Clock::duration> samples);

// Runs `rounds` dependent xorshift steps, about 1.5 ns each. A call is never optimized away.
uint64_t Burn(uint64_t x, int rounds);

// Resident memory, with page tables: widely spaced stacks cost them.
int64_t ResidentBytes();

// Takes results that nothing else uses.
inline std::atomic<uint64_t> sink;

// Runs body(0) to body(goroutines - 1) as goroutines, and waits for them.
template <class Body>
void Each(int goroutines, const Body& body) {
  goro::WaitGroup wg;
  for (int id = 0; id < goroutines; ++id) wg.Go([&body, id] { body(id); });
  wg.Wait();
}

}  // namespace bench
