// Takes the place of the runtime's atomic.hpp, so that Relacy checks the protocols as shipped.
#pragma once

// Not relacy.hpp, whose macros redefine new, delete and errno.
// clang-format off
#include <relacy/base.hpp>
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/backoff.hpp>
#include <relacy/atomic_fence.hpp>
#include <relacy/atomic.hpp>
#include <relacy/var.hpp>
#include <relacy/test_suite.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/stdlib/event.hpp>
// clang-format on

#include <array>
#include <cstdint>
#include <source_location>
#include <string_view>
#include <type_traits>

namespace goro::model {

inline constexpr int kThreads = 3;

// A fault to plant: one function of the runtime loses its orderings, or its fences.
struct Weakening {
  enum Kind : uint8_t { kNothing, kOrderings, kFences };

  Kind kind = kNothing;
  std::string_view function;  // Part of its signature.
};

inline Weakening weakening;

// Where an operation was called from.
class Site {
 public:
  // NOLINTNEXTLINE(*-explicit-*)
  Site(std::source_location where = std::source_location::current()) : where_(where) {}

  [[nodiscard]] rl::debug_info info() const {
    return {where_.function_name(), where_.file_name(), where_.line()};
  }
  [[nodiscard]] bool Loses(Weakening::Kind kind) const {
    return weakening.kind == kind &&
           std::string_view(where_.function_name()).find(weakening.function) != std::string::npos;
  }
  [[nodiscard]] rl::memory_order Order(rl::memory_order asked) const {
    return Loses(Weakening::kOrderings) ? rl::mo_relaxed : asked;
  }

 private:
  std::source_location where_;
};

// Each thread's light fences pass through a gate of its own, and a heavy fence through every gate.
// So a light and a heavy fence are ordered one way or the other, and two light ones are not.
// rl::systemwide_fence promises more: it would hide a missing light fence.
using Gates = std::array<rl::generic_atomic<int, true>, kThreads>;
inline Gates* gates = nullptr;

}  // namespace goro::model

namespace goro::detail {

inline constexpr auto kRelaxed = rl::mo_relaxed;
inline constexpr auto kAcquire = rl::mo_acquire;
inline constexpr auto kRelease = rl::mo_release;
inline constexpr auto kAcqRel = rl::mo_acq_rel;
inline constexpr auto kSeqCst = rl::mo_seq_cst;

using Here = std::source_location;

template <class T>
class Atomic {
 public:
  explicit Atomic(T value) : word_(ToWord(value)) {}

  T load(rl::memory_order order, model::Site site = Here::current()) const {
    return FromWord(word_.load(site.Order(order), site.info()));
  }
  void store(T value, rl::memory_order order, model::Site site = Here::current()) {
    word_.store(ToWord(value), site.Order(order), site.info());
  }
  T exchange(T value, rl::memory_order order, model::Site site = Here::current()) {
    return FromWord(word_.exchange(ToWord(value), site.Order(order), site.info()));
  }
  T fetch_or(T bits, rl::memory_order order, model::Site site = Here::current()) {
    return FromWord(word_.fetch_or(bits, site.Order(order), site.info()));
  }
  T fetch_and(T bits, rl::memory_order order, model::Site site = Here::current()) {
    return FromWord(word_.fetch_and(bits, site.Order(order), site.info()));
  }
  bool compare_exchange_strong(T& expected, T value, rl::memory_order order,
                               model::Site site = Here::current()) {
    uint64_t seen = ToWord(expected);
    const bool done =
        word_.compare_exchange_strong(seen, ToWord(value), site.Order(order), site.info());
    expected = FromWord(seen);
    return done;
  }

  rl::atomic<uint64_t>& word() { return word_; }

 private:
  static uint64_t ToWord(T value) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<uintptr_t>(value);
    } else {
      return static_cast<uint64_t>(value);
    }
  }
  static T FromWord(uint64_t word) {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(word);
    } else {
      return static_cast<T>(word);
    }
  }

  rl::atomic<uint64_t> word_;
};

inline bool asymmetric_fences = true;

inline void CompilerFence(model::Site site = Here::current()) {
  if (!asymmetric_fences || site.Loses(model::Weakening::kFences)) return;
  (*model::gates)[rl::ctx().threadx_->index_].exchange(0, kAcqRel, site.info());
}

inline void FullFence(model::Site site = Here::current()) {
  if (site.Loses(model::Weakening::kFences)) return;
  rl::atomic_thread_fence(rl::mo_seq_cst, site.info());
}

inline void LightFence(model::Site site = Here::current()) {
  asymmetric_fences ? CompilerFence(site) : FullFence(site);
}

// Weakened, it is only a full fence.
inline void HeavyFence(model::Site site = Here::current()) {
  FullFence();
  if (!asymmetric_fences || site.Loses(model::Weakening::kFences)) return;
  for (auto& gate : *model::gates) gate.exchange(0, kAcqRel, site.info());
}

inline void Relax(uint32_t /*attempt*/) { rl::yield(1, RL_INFO); }

class Backoff {
 public:
  static void Wait(uint32_t attempt, const Atomic<uint32_t>& /*activity*/) { Relax(attempt); }
  static int64_t lost() { return 0; }
};

}  // namespace goro::detail
