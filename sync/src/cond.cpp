// Cond's Broadcast.
#include "goro/cond.hpp"

namespace goro {

void Cond::Broadcast() {
  // The first waiter that wakes may destroy the Cond, so take them all out before waking any.
  detail::WaitQueue<Sleeper> taken;
  {
    const detail::Section section(lock_);
    while (Sleeper* sleeper = sleepers_.PopFront()) taken.PushBack(*sleeper);
  }
  while (Sleeper* sleeper = taken.PopFront()) sleeper->gate.Open();
}

}  // namespace goro
