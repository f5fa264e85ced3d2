// What the inline fast paths know of the thread that they run on.
#pragma once

#include <cstdint>

#include "goro/detail/biased_lock.hpp"
#include "goro/detail/lease.hpp"

namespace goro::detail {

class Bubble;
struct Goroutine;

// The head of a Machine. Every thread that has called goro has one, a plain thread too. They are
// reused but never freed.
struct Thread {
  explicit Thread(uint32_t identity) : bias(identity), random_state(identity) {}

  // A number in [0, bound). Under synctest it follows from the seed.
  uint32_t Random(uint32_t bound) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(((random_state >> 32) * bound) >> 32);
  }

  Lease lease;
  BiasOwner bias;
  // The rest is the thread's own.
  Goroutine* current = nullptr;  // A plain thread has a record that stands for itself.
  uint64_t random_state;
  Bubble* bubble = nullptr;  // That of `current`, under synctest.
};

extern "C" {
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Thread* goro_current_thread;
}

// The calling thread's record, or null before its first call. A compiler may keep the address of a
// thread-local across a call that parks, so the read is hidden from it.
#if defined(__x86_64__)
[[gnu::always_inline]] inline Thread* CurrentThread() {
  Thread* thread = nullptr;
  asm volatile("movq goro_current_thread@gottpoff(%%rip), %0\n\tmovq %%fs:(%0), %0"
               : "=r"(thread)
               :
               : "memory");
  return thread;
}
#else
[[gnu::noinline]] inline Thread* CurrentThread() {
  asm volatile("" ::: "memory");
  return goro_current_thread;
}
#endif

}  // namespace goro::detail
