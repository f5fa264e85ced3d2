// The environment's variables, and the CPU limit that the default number of Ps follows.
#include "src/settings.hpp"

#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "runtime/support.hpp"
#include "src/cpu_limit.hpp"

namespace goro::test {
namespace {

using detail::DefaultProcs;
using detail::ParseSettings;
using testing::ContainsRegex;
using testing::MatchesRegex;

TEST(SettingsTest, OrdinaryVariationsWorkSilently) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(ParseSettings(" 3\r\n", nullptr, nullptr).procs, 3);
  EXPECT_EQ(ParseSettings("99999999999999999999999", nullptr, nullptr).procs, kMaxProcs);
  for (const char* size : {"512K", "512k", " 512 KiB ", "512kb", "524288"}) {
    EXPECT_EQ(ParseSettings(nullptr, size, nullptr).stack_size, 512 << 10) << size;
  }
  EXPECT_EQ(ParseSettings(nullptr, "16K", nullptr).stack_size, 16 << 10);
  EXPECT_EQ(ParseSettings(nullptr, "1G", nullptr).stack_size, 1 << 30);
  const auto debug =
      ParseSettings(nullptr, nullptr, "SchedTrace=250, preempt = 0,,guard=MPROTECT,trace=A=b.json");
  EXPECT_EQ(debug.schedtrace_period, 250'000'000);
  EXPECT_FALSE(debug.preempt);
  EXPECT_TRUE(debug.mprotect_guards);
  EXPECT_EQ(debug.trace_file, "A=b.json");
  const auto empty = ParseSettings("", " ", "");
  EXPECT_EQ(empty.procs, 0);
  EXPECT_EQ(empty.stack_size, 256 << 10);
  EXPECT_TRUE(empty.preempt);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(SettingsTest, ABadValueGetsOneLineThatNamesItAndTheDefault) {
  const auto expect_one_line = [](const std::string& variable) {
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                MatchesRegex("goro: ignoring " + variable + "=[^\n]*\n"));
  };
  for (const char* bad : {"0", "-1", "two", "2.5", "4x", "1\n2"}) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(ParseSettings(bad, nullptr, nullptr).procs, 0) << bad;
    expect_one_line("GOMAXPROCS");
  }
  for (const char* bad : {"15K", "1025M", "K", "-1M", "1T", "18014398509481985G"}) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(ParseSettings(nullptr, bad, nullptr).stack_size, 256 << 10) << bad;
    expect_one_line("GORO_STACK_SIZE");
  }
  for (const std::string bad : {"schedtrace=soon", "preempt=2", "guard=none", "unknown=1"}) {
    testing::internal::CaptureStderr();
    EXPECT_FALSE(ParseSettings(nullptr, nullptr, (bad + ",preempt=0").c_str()).preempt) << bad;
    expect_one_line("GORO_DEBUG");
  }
}

TEST(SettingsTest, SchedtraceShowsThePsTheThreadsAndTheCounts) {
  InNewProcess([] {
    SetVariable("GOMAXPROCS", "3");
    SetVariable("GORO_DEBUG", "schedtrace=1");
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const int original = dup(STDERR_FILENO);
    dup2(ends[1], STDERR_FILENO);
    ExpectProgress();
    std::string line;
    for (char c = 0; read(ends[0], &c, 1) == 1 && c != '\n';) line += c;
    dup2(original, STDERR_FILENO);
    EXPECT_THAT(line, ContainsRegex("^SCHED [0-9]+ms: gomaxprocs=3 idleprocs=[0-3] threads=.* "
                                    "runqueue=.* steals=.* handoffs=.* preemptions=[0-9]+"
                                    "( P[0-2]=[a-z]+/[0-9]+){3}$"));
  });
}

TEST(CpuLimitTest, TheDefaultIsTheLeastOfTheCpusAndTheLimitRoundedUpToTwoOrMore) {
  EXPECT_EQ(DefaultProcs(8, std::nullopt), 8);
  EXPECT_EQ(DefaultProcs(8, 2.1), 3);
  EXPECT_EQ(DefaultProcs(8, 0.1), 2);
  EXPECT_EQ(DefaultProcs(1, 0.1), 1);
  EXPECT_EQ(DefaultProcs(4, 1e30), 4);
  EXPECT_EQ(DefaultProcs(5000, std::nullopt), kMaxProcs);
}

TEST(CpuLimitTest, TheDefaultFollowsTheAffinity) {
  if (DefaultProcs() < 2) GTEST_SKIP() << "it takes two CPUs";
  InNewProcess([] {
    SetVariable("GOMAXPROCS", "");
    EXPECT_EQ(GOMAXPROCS(0), DefaultProcs());
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(NumCPU(), 1);
    WaitUntil([] { return GOMAXPROCS(0) == 1; });
  });
}

using Files = std::map<std::string, std::string>;

std::optional<double> LimitOf(const char* cgroups, const char* mounts, Files files) {
  std::string root = testing::TempDir() + "goro-cgroup-XXXXXX";
  if (mkdtemp(root.data()) == nullptr) throw std::runtime_error("cannot make " + root);
  files["/proc/self/cgroup"] = cgroups;
  files["/proc/self/mountinfo"] = mounts;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  const std::optional<double> limit = detail::CgroupCpuLimit(root);
  std::filesystem::remove_all(root);
  return limit;
}

constexpr const char* kV2Mounts =
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";

TEST(CpuLimitTest, VersionTwoGivesTheLeastLimitOnTheWayToTheRoot) {
  EXPECT_EQ(LimitOf("0::/\n", kV2Mounts, {{"/cg/cpu.max", "250000 100000\n"}}), 2.5);
  EXPECT_EQ(LimitOf("0::/a/b:c/d\n", kV2Mounts,
                    {{"/cg/a/cpu.max", "400000 100000\n"},
                     {"/cg/a/b:c/cpu.max", "150000 50000\n"},
                     {"/cg/a/b:c/d/cpu.max", "max 100000\n"},
                     {"/cg/other/cpu.max", "1000 100000\n"}}),
            3);
}

TEST(CpuLimitTest, VersionOneTakesTheControllerFromVersionTwo) {
  const char* cgroups = "0::/\n5:cpuset:/x\n4:cpu,cpuacct:/docker/id\n";
  const char* mounts =
      "30 22 0:26 / /unified rw - cgroup2 cgroup2 rw\n"
      "31 22 0:27 / /cpuset rw - cgroup cgroup rw,cpuset\n"
      "32 22 0:28 /docker/i /wrong rw - cgroup cgroup rw,cpu,cpuacct\n"
      "33 22 0:28 /docker/id /my\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n";
  Files files{{"/unified/cpu.max", "100000 100000\n"},
              {"/my cpu/cpu.cfs_quota_us", "350000\n"},
              {"/my cpu/cpu.cfs_period_us", "100000\n"}};
  EXPECT_EQ(LimitOf(cgroups, mounts, files), 3.5);
  files["/my cpu/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(LimitOf(cgroups, mounts, files), std::nullopt);
}

TEST(CpuLimitTest, MissingOrMalformedFilesMeanNoLimit) {
  EXPECT_EQ(LimitOf("", "", {}), std::nullopt);
  EXPECT_EQ(LimitOf("0::/\n", "garbage - \n - \n", {}), std::nullopt);
  for (const char* text : {"", "max 100000\n", "100000\n", "100000 0\n", "x y\n"}) {
    EXPECT_EQ(LimitOf("0::/\n", kV2Mounts, {{"/cg/cpu.max", text}}), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace goro::test
