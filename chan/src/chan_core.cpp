#include "goro/detail/chan_core.hpp"

namespace goro::detail {

bool ChanCore::CloseLocked(WakeList& woken) {
  if (closed()) return false;
  BeforeSend();
  SetState(State::kClosed);
  for (WaitQueue<ChanWaiter>* queue : {&receivers_, &senders_}) {
    while (ChanWaiter* waiter = Claim(*queue)) {
      waiter->closed = true;
      woken.Add(waiter->goroutine);
    }
  }
  return true;
}

void ThrowSendOnClosed() { ThrowPanic("send on closed channel"); }

void CloseChan(ChanCore* core) {
  if (core == nullptr) ThrowPanic("close of nil channel");
  {
    Section section(core->lock());
    WakeList woken;
    if (core->CloseLocked(woken)) return section.UnlockAndWake(woken);
  }
  ThrowPanic("close of closed channel");
}

void* AllocateChan(size_t header, size_t capacity, size_t element, size_t alignment) {
  constexpr size_t kAddressSpace = size_t{1} << 47;
  size_t buffer = 0;
  if (__builtin_mul_overflow(capacity, element, &buffer) || buffer > kAddressSpace) {
    ThrowPanic("makechan: size out of range");
  }
  return alignment <= __STDCPP_DEFAULT_NEW_ALIGNMENT__
             ? ::operator new(header + buffer)
             : ::operator new(header + buffer, std::align_val_t{alignment});
}

void FreeChan(void* memory, size_t alignment) {
  if (alignment <= __STDCPP_DEFAULT_NEW_ALIGNMENT__) return ::operator delete(memory);
  ::operator delete(memory, std::align_val_t{alignment});
}

}  // namespace goro::detail
