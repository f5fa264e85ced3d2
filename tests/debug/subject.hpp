// The scenarios of debug_subject, each of which is a whole process.
#pragma once

#include <chrono>
#include <map>
#include <string_view>

using Scenarios = std::map<std::string_view, void (*)()>;

// Long enough for a false report of a deadlock.
inline constexpr std::chrono::milliseconds kLull{1200};

Scenarios NetScenarios();
