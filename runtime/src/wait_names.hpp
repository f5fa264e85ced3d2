// What dumps, traces and the debugger call each WaitReason.
#pragma once

#include "goro/detail/wait_reason.hpp"

namespace goro::detail {

constexpr const char* NameOf(WaitReason reason) {
  switch (reason) {
    using enum WaitReason;
      // clang-format off
    case kDead: return "dead";
    case kRunnable: return "runnable";
    case kChanSend: return "chan send";
    case kChanReceive: return "chan receive";
    case kChanSendNil: return "chan send (nil chan)";
    case kChanReceiveNil: return "chan receive (nil chan)";
    case kSelect: return "select";
    case kSelectNoCases: return "select (no cases)";
    case kSleep: return "sleep";
    case kRun: return "Run";
    case kWaitGroup: return "WaitGroup.Wait";
    case kMutex: return "Mutex.Lock";
    case kRWMutexRead: return "RWMutex.RLock";
    case kRWMutexWrite: return "RWMutex.Lock";
    case kCond: return "Cond.Wait";
    case kOnce: return "Once.Do";
    case kSemaphore: return "Semaphore.Acquire";
    case kPipe: return "pipe";
    case kSynctest: return "synctest";
    case kIo: return "IO wait";
    case kAsio: return "Asio operation";
      // clang-format on
  }
  return "waiting";
}

}  // namespace goro::detail
