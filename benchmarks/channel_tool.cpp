// `goro_bench channel`: the throughput and latency of one channel, in a shape that the user gives.
#include "channel_tool.hpp"

#include <algorithm>
#include <array>
#include <iostream>
#include <mutex>

#include "absl/flags/commandlineflag.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "workload.hpp"

ABSL_FLAG(int, senders, 1, "Goroutines that send.");
ABSL_FLAG(int, receivers, 1, "Goroutines that receive.");
ABSL_FLAG(int, capacity, 0, "The channel's capacity; 0 is unbuffered.");
ABSL_FLAG(int, payload, 8,
          "Bytes in a message. Up to 4096 they are passed by value, rounded up to a power of two "
          "of at least 8. A larger message is allocated by its sender, and moved.");
ABSL_FLAG(int, procs, 0, "GOMAXPROCS; 0 leaves the default.");
ABSL_FLAG(int64_t, messages, 2'000'000, "Messages from all senders together.");
ABSL_FLAG(bool, json, false, "Print one JSON object instead of text.");

namespace bench {
namespace {

// Reading the clock costs more than passing a message, so only one in this many is timed. It is
// prime so as not to fall into step with the capacity.
constexpr int kSampleEvery = 61;
constexpr int kMaxInline = 4096;

struct Shape {
  int senders = absl::GetFlag(FLAGS_senders);
  int receivers = absl::GetFlag(FLAGS_receivers);
  int capacity = absl::GetFlag(FLAGS_capacity);
  int payload = absl::GetFlag(FLAGS_payload);
  int64_t messages = absl::GetFlag(FLAGS_messages);
};

struct Measurement {
  size_t payload = 0;  // As passed, after rounding.
  int64_t received = 0;
  std::chrono::duration<double> elapsed{};
  std::vector<int64_t> latencies;  // Nanoseconds from before Send to after Recv.
};

int64_t Nanoseconds() { return Clock::now().time_since_epoch().count(); }

// Sends copies of `blank`, whose first word is the time of sending, or 0 if it is not timed.
template <class Message>
Measurement Measure(const Shape& shape, const Message& blank) {
  Measurement result;
  result.payload = std::max<size_t>(shape.payload, blank.size() * sizeof(int64_t));
  goro::Mutex result_mutex;
  const goro::Chan<Message> c(shape.capacity);
  const auto start = Clock::now();
  goro::WaitGroup sending;
  sending.Go([&] {
    Each(shape.senders, [&](int id) {
      const int64_t share = (shape.messages + id) / shape.senders;
      for (int64_t i = 0; i < share; ++i) {
        Message message = blank;
        if (i % kSampleEvery == 0) message[0] = Nanoseconds();
        c.Send(std::move(message));
      }
    });
    c.Close();
  });
  Each(shape.receivers, [&](int /*id*/) {
    int64_t received = 0;
    std::vector<int64_t> latencies;
    for (const Message& message : c) {
      ++received;
      if (message[0] != 0) latencies.push_back(Nanoseconds() - message[0]);
    }
    const std::scoped_lock lock(result_mutex);
    result.received += received;
    result.latencies.insert(result.latencies.end(), latencies.begin(), latencies.end());
  });
  sending.Wait();
  result.elapsed = Clock::now() - start;
  return result;
}

template <int kBytes = sizeof(int64_t)>
Measurement MeasureSmallestThatFits(const Shape& shape) {
  if constexpr (kBytes > kMaxInline) {
    return Measure(shape, std::vector<int64_t>((shape.payload + 7) / 8));
  } else {
    if (shape.payload > kBytes) return MeasureSmallestThatFits<2 * kBytes>(shape);
    return Measure(shape, std::array<int64_t, kBytes / 8>{});
  }
}

void Print(const Shape& shape, Measurement result) {
  std::ranges::sort(result.latencies);
  const auto percentile = [&](size_t per_mille) {
    return result.latencies[(result.latencies.size() - 1) * per_mille / 1000];
  };
  const double rate = static_cast<double>(result.received) / result.elapsed.count();
  const auto print = [&](const auto& format) {
    absl::PrintF(format, shape.senders, shape.receivers, shape.capacity, result.payload,
                 goro::GOMAXPROCS(0), result.received, result.elapsed.count(), rate, 1e9 / rate,
                 result.latencies.size(), percentile(500), percentile(900), percentile(990),
                 percentile(999), percentile(1000));
  };
  using Format =
      absl::ParsedFormat<'d', 'd', 'd', 'd', 'd', 'd', 'f', 'f', 'f', 'd', 'd', 'd', 'd', 'd', 'd'>;
  if (absl::GetFlag(FLAGS_json)) {
    print(Format(
        R"({"senders": %d, "receivers": %d, "capacity": %d, "payload": %d, "procs": %d, )"
        R"("messages": %d, "seconds": %.6f, "messages_per_second": %.0f, "ns_per_message": %.2f, )"
        R"("latency_samples": %d, )"
        R"("latency_ns": {"p50": %d, "p90": %d, "p99": %d, "p99.9": %d, "max": %d}})"
        "\n"));
  } else {
    print(
        Format("shape       senders %d, receivers %d, capacity %d, payload %d bytes, procs %d\n"
               "throughput  %d messages in %.3f s: %.0f a second, %.2f ns each\n"
               "latency     %d samples, in ns: p50 %d, p90 %d, p99 %d, p99.9 %d, max %d\n"));
  }
}

template <class T>
bool InRange(const absl::Flag<T>& flag, int64_t least, int64_t most) {
  const int64_t value = absl::GetFlag(flag);
  if (value >= least && value <= most) return true;
  absl::FPrintF(stderr, "goro_bench: --%s must be from %d to %d, not %d\n",
                absl::GetFlagReflectionHandle(flag).Name(), least, most, value);
  return false;
}

}  // namespace

int ChannelTool(int argc, char** argv) {
  absl::SetProgramUsageMessage("channel [FLAGS] measures one channel's throughput and latency.");
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = [](absl::string_view file) {
    return absl::EndsWith(file, "channel_tool.cpp");
  };
  absl::SetFlagsUsageConfig(usage);
  const std::vector<char*> positional = absl::ParseCommandLine(argc, argv);
  if (positional.size() > 2) {
    std::cerr << "goro_bench: '" << positional[2] << "' is not a flag; see channel --help\n";
    return 2;
  }
  if (!InRange(FLAGS_senders, 1, 1'000'000) || !InRange(FLAGS_receivers, 1, 1'000'000) ||
      !InRange(FLAGS_capacity, 0, 1 << 24) || !InRange(FLAGS_payload, 0, 1 << 24) ||
      !InRange(FLAGS_procs, 0, goro::kMaxProcs) || !InRange(FLAGS_messages, 1, 10'000'000'000)) {
    return 2;
  }

  const Shape shape;
  // Each buffer slot and each parked sender holds a message.
  const int64_t held = int64_t{shape.payload} * (shape.capacity + shape.senders);
  if (held > int64_t{4} << 30) {
    std::cerr << "goro_bench: this shape would hold over 4 GiB of messages at once\n";
    return 2;
  }
  goro::GOMAXPROCS(absl::GetFlag(FLAGS_procs));
  Print(shape, goro::Run([&] { return MeasureSmallestThatFits(shape); }));
  return 0;
}

}  // namespace bench
