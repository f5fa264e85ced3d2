// goro_bench runs one workload and prints "NAME VALUE UNIT CHECKSUM", as its twin in go/ does.
#include <sys/resource.h>

#include <iomanip>
#include <iostream>
#include <string_view>
#include <vector>

#include "channel_tool.hpp"
#include "workload.hpp"

namespace {

// Go's programs do the same when they start.
void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int main(int argc, char** argv) {
  RaiseDescriptorLimit();
  const std::vector<std::string_view> args(argv + 1, argv + argc);
  const bench::Workloads& workloads = bench::AllWorkloads();
  const bench::Servers& servers = bench::AllServers();

  if (!args.empty() && args[0] == "channel") return bench::ChannelTool(argc, argv);
  if (args.size() == 2 && servers.contains(args[0])) {
    std::cerr << goro::Run([&] { return servers.find(args[0])->second(args[1]); }) << '\n';
    return 1;
  }
  if (args.size() == 1 && args[0] == "--list") {
    for (const auto& [name, run] : workloads) std::cout << name << '\n';
    return 0;
  }
  if (args.size() != 1 || !workloads.contains(args[0])) {
    std::cerr << "usage: goro_bench --list | WORKLOAD | serve-echo ADDR | serve-http ADDR\n"
                 "       goro_bench channel [FLAGS]   (see goro_bench channel --help)\n";
    return 2;
  }
  // On a goroutine, as a server's work is.
  const bench::Result result = goro::Run(workloads.find(args[0])->second);
  std::cout << args[0] << ' ' << std::fixed << std::setprecision(2) << result.value << ' '
            << result.unit << ' ' << result.checksum << '\n';
}
