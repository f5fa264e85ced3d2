// Events go into one ring, in the order in which they happen, and a thread writes them out. That
// thread takes no lock and does not allocate, so whoever finds the ring full may wait for it
// anywhere; and it can complete the file during a fatal error.
#include "trace.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "absl/strings/escaping.h"
#include "exit.hpp"
#include "goro/debug.hpp"
#include "settings.hpp"
#include "start.hpp"
#include "trace_writer.hpp"

namespace goro {
namespace detail {
namespace {

constexpr uint64_t kRingSize = uint64_t{1} << 15;
constexpr Nanos kWritePeriod = 100 * kMillisecond;
constexpr Nanos kPollPeriod = 100 * kMicrosecond;
// If the file takes nothing for this long, events are dropped and counted, so that the program
// goes on. It is also how long the writer waits for an event whose thread a signal has stopped.
constexpr Nanos kStallLimit = kSecond;
constexpr Nanos kLastWait = 5 * kSecond;

struct Slot {
  Atomic<uint64_t> filled;  // Its position plus one. The release pairs with Drain.
  TraceRecord record;
};

// Positions go on from one trace to the next. The ring is never unmapped, as a thread may still be
// recording after a trace has ended.
Atomic<Slot*> ring{nullptr};
alignas(64) Atomic<uint64_t> head{0};
alignas(64) Atomic<uint64_t> tail{0};  // Written by the writer. The release pairs with Claim.
Atomic<uint64_t> stalled_at{UINT64_MAX};
Atomic<uint64_t> lost{0};
Atomic<uint32_t> doorbell{0};  // The futex on which the writer sleeps.

enum Phase : uint32_t { kOff, kStarting, kOn, kEnding, kWritten };
Atomic<uint32_t> phase{kOff};  // A futex.
Atomic<bool> stoppable{false};
Atomic<int> write_error{0};

void RingWriter() {
  doorbell.fetch_add(1);
  FutexWake(doorbell);
}

// Returns false if the event must be dropped.
bool Claim(uint64_t& position) {
  Nanos give_up = kNever;
  while (true) {
    const uint64_t written = tail.load(kAcquire);
    position = head.load(kRelaxed);
    if (position - written < kRingSize) {
      if (head.compare_exchange_weak(position, position + 1, kRelaxed)) return true;
      continue;
    }
    if (!tracing.load(kRelaxed) || stalled_at.load(kRelaxed) == written) return false;
    give_up = std::min(give_up, ReadClock() + kStallLimit);
    if (ReadClock() > give_up) stalled_at.store(written, kRelaxed);
    SleepThread(kPollPeriod);
  }
}

Party PartyOf(const Goroutine& goroutine) {
  if (goroutine.id != 0) return static_cast<Party>(goroutine.id);
  return goroutine.Has(Goroutine::kOwnsThread) ? -goroutine.machine->tid.load(kRelaxed) : 0;
}

int16_t IdOf(const Processor* processor) {
  return processor != nullptr ? static_cast<int16_t>(processor->id) : TraceRecord::kNoProcessor;
}

// Writes the events that have been claimed so far.
void Drain(TraceWriter& writer) {
  const uint64_t end = head.load(kRelaxed);
  for (uint64_t position = tail.load(kRelaxed); position < end;) {
    const Slot& slot = ring.load(kRelaxed)[position++ % kRingSize];
    for (Nanos waited = 0; slot.filled.load(kAcquire) != position; waited += kPollPeriod) {
      if (waited > kStallLimit && phase.load() == kEnding) break;
      SleepThread(kPollPeriod);
    }
    if (slot.filled.load(kAcquire) == position) writer.Add(slot.record);
    if (position % 256 == 0 || position == end) tail.store(position, kRelease);
  }
  if (const uint64_t count = lost.exchange(0, kRelaxed)) writer.AddLoss(count);
}

void* RunWriter(void* address) {
  const std::unique_ptr<TraceWriter> writer(static_cast<TraceWriter*>(address));
  pthread_setname_np(pthread_self(), "goro-trace");
  Machine& machine = AttachMachine(Machine::State::kService);
  for (bool last = false; !last;) {
    const uint32_t rung = doorbell.load();
    last = phase.load() == kEnding;
    Drain(*writer);
    writer->Flush();
    if (!last) FutexWait(doorbell, rung, ReadClock() + kWritePeriod);
  }
  write_error.store(writer->Finish());
  phase.store(kWritten);
  FutexWake(phase, INT_MAX);
  DetachMachine(machine);
  return nullptr;
}

// Returns 0 or an errno.
int StartWriter(int fd) {
  if (ring.load() == nullptr) {
    ring.store(static_cast<Slot*>(MapMemory(kRingSize * sizeof(Slot), "a trace")));
  }
  auto writer = std::make_unique<TraceWriter>(fd);
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &original);
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, RunWriter, writer.get());
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
  if (error != 0) return error;
  (void)writer.release();
  pthread_detach(thread);
  return 0;
}

// A child process inherits GORO_DEBUG, and must not write over its parent's trace.
absl::Status OpenAndStart(const std::string& path) {
  const std::string what = "cannot trace to \"" + absl::Utf8SafeCEscape(path) + "\"";
  if (path.find('\0') != std::string::npos) return absl::ErrnoToStatus(EINVAL, what);
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (fd < 0) return absl::ErrnoToStatus(errno, what);
  struct stat file{};
  const bool regular = fstat(fd, &file) == 0 && S_ISREG(file.st_mode);
  absl::Status status;
  if (regular && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    status = absl::FailedPreconditionError(what + ": another process is tracing to it");
  } else if (regular && ftruncate(fd, 0) != 0) {
    status = absl::ErrnoToStatus(errno, what);
  } else if (const int error = StartWriter(fd); error != 0) {
    status = absl::ErrnoToStatus(error, what);
  }
  if (!status.ok()) close(fd);
  return status;
}

absl::Status BeginTrace(const std::string& path) {
  if (uint32_t off = kOff; !phase.compare_exchange_strong(off, kStarting)) {
    return absl::FailedPreconditionError("a trace is already running");
  }
  absl::Status status = OpenAndStart(path);
  phase.store(status.ok() ? kOn : kOff);
  if (!status.ok()) return status;
  tracing.store(true);
  HeavyFence();
  for (Processor* processor : AllProcessors()) processor->Poke();  // Ends their direct switches.
  stoppable.store(true);
  return status;
}

void EndTrace(Nanos deadline) {
  if (uint32_t on = kOn; phase.compare_exchange_strong(on, kEnding)) {
    tracing.store(false);
    RingWriter();
  }
  while (phase.load() == kEnding && FutexWait(phase, kEnding, deadline)) {
  }
}

}  // namespace

Atomic<bool> tracing{false};

void RecordTraceEvent(Machine& caller, TraceEvent event, const Processor* processor,
                      const Goroutine* goroutine) {
  Slot* const slots = ring.load(kAcquire);
  uint64_t position = 0;
  if (slots == nullptr || !Claim(position)) {
    if (tracing.load(kRelaxed)) lost.fetch_add(1, kRelaxed);
    return;
  }
  Slot& slot = slots[position % kRingSize];
  TraceRecord& record = slot.record;
  record.time = ReadClock();
  record.subject = goroutine != nullptr ? PartyOf(*goroutine) : 0;
  record.actor = PartyOf(*caller.current);
  record.processor = IdOf(processor);
  record.actor_processor = IdOf(caller.processor);
  record.event = event;
  record.name_size = 0;
  if (goroutine != nullptr) {
    record.reason = goroutine->wait_reason.load(kRelaxed);
    record.created_at = goroutine->created_at;
    record.name_size = goroutine->name_size;
    std::copy_n(goroutine->name.begin(), record.name_size, record.name.begin());
  }
  slot.filled.store(position + 1, kRelease);
  if (position % (kRingSize / 4) == 0) RingWriter();
}

void InitTrace() {
  std::atexit(FinishTrace);
  if (GetSettings().trace_file.empty()) return;
  if (const absl::Status status = BeginTrace(GetSettings().trace_file); !status.ok()) {
    Warn("GORO_DEBUG: %s", status.message());
  }
}

void FinishTrace() {
  if (InForkedChild() || phase.load() == kOff) return;
  EndTrace(ReadClock() + kLastWait);
  if (phase.load() == kEnding) {
    Warn("the trace is incomplete: its file takes no more");
  } else if (const int error = write_error.load(); error != 0) {
    Warn("the trace is incomplete: %s", strerrordesc_np(error));
  }
}

}  // namespace detail

absl::Status StartTrace(const std::string& path) {
  detail::StartRuntime();
  return Blocking([&] { return detail::BeginTrace(path); });
}

absl::Status StopTrace() {
  detail::StartRuntime();
  if (!detail::stoppable.exchange(false))
    return absl::FailedPreconditionError("no trace is running");
  Blocking([] { detail::EndTrace(detail::kNever); });
  const int error = detail::write_error.exchange(0);
  detail::phase.store(detail::kOff);
  return error != 0 ? absl::ErrnoToStatus(error, "cannot write the trace") : absl::OkStatus();
}

}  // namespace goro
