// Why a goroutine is not running.
#pragma once

#include <cstdint>

namespace goro::detail {

enum class WaitReason : uint8_t {
  kDead,      // The record is free.
  kRunnable,  // Running, or waiting only for a P.
  kChanSend,
  kChanReceive,
  kChanSendNil,
  kChanReceiveNil,
  kSelect,
  kSelectNoCases,
  kSleep,
  kRun,
  kWaitGroup,
  kMutex,
  kRWMutexRead,
  kRWMutexWrite,
  kCond,
  kOnce,
  kSemaphore,
  kPipe,      // An in-memory connection.
  kSynctest,  // synctest::Run or synctest::Wait.
  // Something outside the process ends the waits below, so they are never a deadlock.
  kIo,
  kAsio,
};

}  // namespace goro::detail
