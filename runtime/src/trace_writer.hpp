// Turning the scheduler's events into Chrome trace JSON. Once made, it does not call malloc.
#pragma once

#include <array>
#include <bitset>
#include <source_location>
#include <string_view>

#include "trace.hpp"

namespace goro::detail {

// A goroutine's id; or minus the id of a plain thread; or 0 for the scheduler itself.
using Party = int64_t;

struct TraceRecord {
  static constexpr int16_t kNoProcessor = -1;

  Nanos time;
  Party subject;
  Party actor;        // The one that was running on the thread that recorded it.
  int16_t processor;  // The event's.
  int16_t actor_processor;
  TraceEvent event;
  // The subject's.
  WaitReason reason;
  uint8_t name_size;
  std::source_location created_at;
  decltype(Goroutine::name) name;
};

class TraceWriter {
 public:
  // It takes over `fd`.
  explicit TraceWriter(int fd);

  void Add(const TraceRecord& record);
  void AddLoss(uint64_t events);
  void Flush();

  // Ends the open slices, and completes and closes the file. Returns 0 or the first errno.
  [[nodiscard]] int Finish();

 private:
  // The last wake or start of a goroutine that has not run since.
  struct Wakeup {
    Party subject = 0;
    Party by = 0;
    uint64_t flow = 0;
    WaitReason reason = WaitReason::kRunnable;  // That is, it was started.
  };

  // A goroutine's time on a P.
  struct Slice {
    bool open = false;
    TraceRecord start{};
    Wakeup wakeup;
  };

  Wakeup& WakeupOf(Party subject) {
    return wakeups_[static_cast<size_t>(subject) % wakeups_.size()];
  }

  void Open(const TraceRecord& record);
  void Close(int processor, Nanos time, std::string_view how, std::string_view reason = {});
  void Stop(const TraceRecord& record, std::string_view how, std::string_view reason = {});
  void AddWakeup(const TraceRecord& record);

  // BeginEvent leaves the name's string open, and BeginArgs closes it. The caller ends with "}}".
  void BeginEvent(int processor, Nanos time, Nanos duration);
  void BeginArgs(uint64_t flow = 0, std::string_view direction = {});
  void Mark(int processor, Nanos time, std::string_view name);
  void NameTrack(int processor);

  void Put(std::string_view text);
  void PutNumber(int64_t number);
  void PutMicroseconds(Nanos time);
  void PutEscaped(std::string_view text);
  void PutParty(Party party);
  void PutSubject(const TraceRecord& record);

  const int fd_;
  const pid_t pid_;
  const Nanos start_ = ReadClock();
  int error_ = 0;
  uint64_t flows_ = 0;
  size_t buffered_ = 0;
  std::array<char, size_t{256} << 10> buffer_;
  std::bitset<kMaxProcs + 1> named_;  // By the P's id plus one.
  std::array<Slice, kMaxProcs> slices_;
  // A collision costs an arrow. The event that names both parties is written regardless.
  std::array<Wakeup, size_t{1} << 16> wakeups_;
};

}  // namespace goro::detail
