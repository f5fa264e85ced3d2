// What the tests of dumps and fatal errors share.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>

#include "goro/detail/sanitizers.hpp"
#include "goro/goro.hpp"
#include "support/runtime_test.hpp"

namespace goro::test {

using detail::kSanitized;

// After a call, keeps that from being a tail call, so that the caller has a frame.
inline void KeepFrame() { asm volatile("" ::: "memory"); }

[[gnu::noinline]] inline void AwaitClose(const Chan<>& channel) {
  (void)channel.Recv();
  KeepFrame();
}

// The entry of `dump` that has `text` in it, or nothing.
inline std::string EntryWith(const std::string& dump, std::string_view text) {
  const size_t at = dump.find(text);
  if (at == std::string::npos) return "";
  const size_t before = dump.rfind("\n\n", at);
  const size_t start = before == std::string::npos ? 0 : before + 2;
  return dump.substr(start, dump.find("\n\n", at) - start);
}

}  // namespace goro::test
