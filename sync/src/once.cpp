// Once's slow paths.
#include "goro/once.hpp"

#include <atomic>

#include "goro/detail/gate.hpp"

namespace goro {
namespace {

struct Latecomer {
  void* below = nullptr;
  detail::Gate gate;
};

// Its address is the bottom of every stack of latecomers: the call is running.
char running;

}  // namespace

bool Once::Begin() {
  void* seen = nullptr;
  if (state_.compare_exchange_strong(seen, &running, std::memory_order_acquire)) return true;
  Latecomer self;
  while (seen != this) {
    self.below = seen;
    // The release publishes `self` to the exchange in Finish.
    if (state_.compare_exchange_weak(seen, &self, std::memory_order_acq_rel)) {
      self.gate.Wait(detail::WaitReason::kOnce);
      break;
    }
  }
  return false;
}

void Once::Finish() {
  void* top = state_.exchange(this, std::memory_order_acq_rel);
  while (top != &running) {
    auto* latecomer = static_cast<Latecomer*>(top);
    top = latecomer->below;
    latecomer->gate.Open();
  }
}

}  // namespace goro
