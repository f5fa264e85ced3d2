// The work that both examples of GOMAXPROCS run, and how they measure it.
#pragma once

#include <sys/resource.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <goro/goro.hpp>

namespace load {

// About 20 microseconds of arithmetic.
inline void Compute() {
  volatile uint64_t x = 1;
  for (int i = 0; i < 10'000; ++i) x = x * 6364136223846793005U + 1;
}

// Workers that repeat a job until this is destroyed.
class Workers {
 public:
  // Each call of `job(worker)` returns how many operations it did.
  template <class Job>
  Workers(int count, Job job) {
    for (int worker = 0; worker < count; ++worker) {
      group_.Go([this, job, worker] {
        while (!stop_.load()) done_ += job(worker);
      });
    }
  }
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() {
    stop_ = true;
    group_.Wait();
  }

  [[nodiscard]] int64_t done() const { return done_.load(); }

 private:
  std::atomic<bool> stop_{false};
  std::atomic<int64_t> done_{0};
  goro::WaitGroup group_;
};

// What the whole process has used so far.
struct Usage {
  static Usage Now() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const auto seconds = [](timeval t) {
      return static_cast<double>(t.tv_sec) + static_cast<double>(t.tv_usec) / 1e6;
    };
    return {std::chrono::duration<double>(goro::Now().time_since_epoch()).count(),
            seconds(usage.ru_utime) + seconds(usage.ru_stime),
            static_cast<double>(usage.ru_nvcsw + usage.ru_nivcsw)};
  }

  [[nodiscard]] double CoresSince(const Usage& start) const {
    return (cpu - start.cpu) / (wall - start.wall);
  }

  double wall;
  double cpu;
  double context_switches;
};

}  // namespace load
