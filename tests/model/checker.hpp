// Runs a model under Relacy, over many schedules and orders of memory accesses.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <initializer_list>
#include <new>
#include <sstream>
#include <string>

#include "goro/detail/atomic.hpp"
#include "src/system.hpp"

namespace goro::detail {

// The kernel's side of a futex. A wait may end for no reason, and at any time if it has a deadline.
inline bool FutexWait(Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  Relax(0);
  return word.word().debug_value() != expected ||
         word.word().wait(rl::ctx(), deadline != kNever, true, RL_INFO) !=
             rl::unpark_reason_timeout;
}

inline void FutexWake(Atomic<uint32_t>& word, int threads) {
  rl::ctx().sched();
  word.word().wake(rl::ctx(), threads, RL_INFO);
}

}  // namespace goro::detail

namespace goro::model {

// Ordinary memory, on which a data race fails the model.
template <class T>
class Plain {
 public:
  explicit Plain(T value = {}) { *this = value; }
  Plain(const Plain&) = delete;
  ~Plain() = default;

  Plain& operator=(T value) {
    value_(RL_INFO) = value;
    return *this;
  }
  Plain& operator=(const Plain& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    return *this = static_cast<T>(other);
  }
  operator T() const { return value_(RL_INFO).load(); }  // NOLINT(*-explicit-*)

 private:
  rl::var<T> value_;
};

// One is made for each execution. It fails by a data race, a deadlock, a livelock or RL_ASSERT.
class Model {
 public:
  virtual ~Model() = default;
  virtual void Thread(int index) = 0;
  virtual void Finally() {}
};

// Models stay off the heap: Relacy replaces only some forms of new and delete.
struct alignas(64) Room : std::array<std::byte, 8192> {};
inline Model* (*make_model)(Room& room) = nullptr;

// Relacy is slow to compile, so every model goes through this one suite.
struct Suite : rl::test_suite<Suite, kThreads> {
  void before() {
    gates = &own_gates;
    model = make_model(room);
  }
  void thread(unsigned index) const { model->Thread(static_cast<int>(index)); }
  void after() const {
    model->Finally();
    model->~Model();
  }

  Gates own_gates;
  Room room;
  Model* model = nullptr;
};

enum class Fences : uint8_t { kAsymmetric, kFull };

template <class M>
testing::AssertionResult Holds(Fences fences, Weakening fault = {}) {
  static_assert(sizeof(M) <= sizeof(Room));
  make_model = [](Room& room) -> Model* { return ::new (room.data()) M; };
  detail::asymmetric_fences = fences == Fences::kAsymmetric;
  weakening = fault;
  rl::ostringstream history;
  rl::test_params params;
  params.iteration_count = fault.kind == Weakening::kNothing ? 10'000 : 1'000'000;
  params.execution_depth_limit = 20'000;
  params.output_stream = params.progress_stream = &history;
  if (rl::simulate<Suite>(params)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << history.str().c_str();
}

// The model must hold with and without membarrier, and fail with each of `faults`.
template <class M>
void Check(std::initializer_list<Weakening> faults) {
  EXPECT_TRUE(Holds<M>(Fences::kAsymmetric));
  EXPECT_TRUE(Holds<M>(Fences::kFull));
  for (const Weakening& fault : faults) {
    EXPECT_FALSE(Holds<M>(Fences::kAsymmetric, fault))
        << "it holds without the " << (fault.kind == Weakening::kFences ? "fences" : "orderings")
        << " of " << fault.function;
  }
}

}  // namespace goro::model
