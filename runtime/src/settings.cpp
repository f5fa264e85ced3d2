#include "settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "goro/runtime.hpp"

namespace goro::detail {
namespace {

absl::string_view Trimmed(const char* value) {
  return absl::StripAsciiWhitespace(absl::NullSafeStringView(value));
}

void Reject(const char* variable, absl::string_view value, const char* expected) {
  Warn("ignoring %s=\"%s\": expected %s", variable, absl::CEscape(value.substr(0, 60)), expected);
}

// Digits only. A number too large to hold is the largest one.
std::optional<uint64_t> ParseCount(absl::string_view text) {
  absl::ConsumePrefix(&text, "+");
  if (text.empty() || !std::ranges::all_of(text, absl::ascii_isdigit)) return std::nullopt;
  uint64_t count = 0;
  return absl::SimpleAtoi(text, &count) ? count : UINT64_MAX;
}

// Bytes, with an optional K, M or G, which may be written as KB or KiB.
std::optional<size_t> ParseStackSize(absl::string_view original) {
  const std::string lower = absl::AsciiStrToLower(original);
  absl::string_view text = lower;
  if (!absl::ConsumeSuffix(&text, "ib")) absl::ConsumeSuffix(&text, "b");
  int shift = 0;
  if (absl::ConsumeSuffix(&text, "k")) {
    shift = 10;
  } else if (absl::ConsumeSuffix(&text, "m")) {
    shift = 20;
  } else if (absl::ConsumeSuffix(&text, "g")) {
    shift = 30;
  }
  const std::optional<uint64_t> count = ParseCount(absl::StripAsciiWhitespace(text));
  if (!count || *count > kMaxStackSize >> shift || *count << shift < kMinStackSize) {
    return std::nullopt;
  }
  return *count << shift;
}

bool ApplyDebugOption(absl::string_view option, Settings& settings) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(option, absl::MaxSplits('=', 1));
  const std::string key = absl::AsciiStrToLower(absl::StripAsciiWhitespace(parts.first));
  const absl::string_view value = absl::StripAsciiWhitespace(parts.second);
  if (key == "schedtrace") {
    const std::optional<uint64_t> period = ParseCount(value);
    if (!period) return value.empty();
    settings.schedtrace_period =
        static_cast<Nanos>(std::min<uint64_t>(*period, INT32_MAX)) * kMillisecond;
  } else if (key == "trace") {
    settings.trace_file = std::string(value);
  } else if (key == "preempt" && (value.empty() || value == "0" || value == "1")) {
    settings.preempt = value != "0";
  } else if (key == "guard" && (value.empty() || absl::EqualsIgnoreCase(value, "mprotect"))) {
    settings.mprotect_guards = !value.empty();
  } else {
    return false;
  }
  return true;
}

}  // namespace

Settings ParseSettings(const char* gomaxprocs, const char* stack_size, const char* debug) {
  Settings settings;
  if (const absl::string_view text = Trimmed(gomaxprocs); !text.empty()) {
    settings.procs = static_cast<int>(std::min<uint64_t>(ParseCount(text).value_or(0), kMaxProcs));
    if (settings.procs == 0) Reject("GOMAXPROCS", text, "a positive whole number");
  }
  if (const absl::string_view text = Trimmed(stack_size); !text.empty()) {
    if (const std::optional<size_t> size = ParseStackSize(text)) {
      settings.stack_size = *size;
    } else {
      Reject("GORO_STACK_SIZE", text, "a size from 16K to 1G, such as 512K or 8M");
    }
  }
  for (const absl::string_view option :
       absl::StrSplit(Trimmed(debug), ',', absl::SkipWhitespace())) {
    if (!ApplyDebugOption(option, settings)) {
      Reject("GORO_DEBUG", option, "schedtrace=MS, trace=FILE, preempt=0 or guard=mprotect");
    }
  }
  return settings;
}

const Settings& GetSettings() {
  // NOLINTBEGIN(concurrency-mt-unsafe): nothing in goro changes the environment.
  static const Settings& settings = *new Settings(ParseSettings(
      std::getenv("GOMAXPROCS"), std::getenv("GORO_STACK_SIZE"), std::getenv("GORO_DEBUG")));
  // NOLINTEND(concurrency-mt-unsafe)
  return settings;
}

}  // namespace goro::detail
