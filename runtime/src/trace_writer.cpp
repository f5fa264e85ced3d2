// Everything is a complete event ("X"), of no duration if it is an instant, since Perfetto draws
// arrows only between those.
#include "trace_writer.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "wait_names.hpp"

namespace goro::detail {
namespace {

// Viewers order tracks by id, and give 0 a meaning of its own.
int TrackId(int processor) {
  return processor == TraceRecord::kNoProcessor ? kMaxProcs + 1 : processor + 1;
}

// The size of the UTF-8 sequence that starts `text`, which is not ASCII; or 0 if it is malformed.
size_t SequenceSize(std::string_view text) {
  constexpr std::array<char32_t, 5> kLeast{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  if (size < 2 || size > 4 || size > text.size()) return 0;
  char32_t code = lead & (0x7fU >> size);
  for (const unsigned char c : text.substr(1, size - 1)) {
    if (c >> 6 != 2) return 0;
    code = code << 6 | (c & 0x3fU);
  }
  return code >= kLeast[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

}  // namespace

TraceWriter::TraceWriter(int fd) : fd_(fd), pid_(getpid()) {
  Put(R"({"displayTimeUnit":"ns","traceEvents":[)"
      "\n"
      R"({"ph":"M","name":"process_name","pid":)");
  PutNumber(pid_);
  Put(R"(,"args":{"name":")");
  PutEscaped(program_invocation_short_name);
  Put(R"("}})");
}

void TraceWriter::Add(const TraceRecord& record) {
  if (record.time < start_) return;  // It straggled from an earlier trace.
  switch (record.event) {
    case TraceEvent::kRun:
      return Open(record);
    case TraceEvent::kPark: {
      // It may have been woken before it had finished parking.
      const bool woken = record.reason == WaitReason::kRunnable;
      return Stop(record, "park", NameOf(woken ? WakeupOf(record.subject).reason : record.reason));
    }
    case TraceEvent::kYield:
      return Stop(record, "yield");
    case TraceEvent::kEnd:
      return Stop(record, "end");
    case TraceEvent::kWake:
      if (record.reason == WaitReason::kRunnable) return;  // It is new, and kSpawn has said so.
      return AddWakeup(record);
    case TraceEvent::kSpawn:
      return AddWakeup(record);
    case TraceEvent::kSteal:
      Mark(record.actor_processor, record.time, "steal");
      Put(R"("from":"P)");
      PutNumber(record.processor);
      return Put(R"("}})");
    case TraceEvent::kHandOff:
    case TraceEvent::kPreempt: {
      const char* how = record.event == TraceEvent::kHandOff ? "hand-off" : "preempt";
      if (record.processor == TraceRecord::kNoProcessor) return;
      Stop(record, how);
      Mark(record.processor, record.time, how);
      return Put("}}");
    }
  }
}

void TraceWriter::AddLoss(uint64_t events) {
  Mark(TraceRecord::kNoProcessor, ReadClock(), "events lost");
  Put(R"("count":)");
  PutNumber(static_cast<int64_t>(events));
  Put("}}");
}

void TraceWriter::Open(const TraceRecord& record) {
  if (record.processor == TraceRecord::kNoProcessor) return;
  Close(record.processor, record.time, "unknown");
  Wakeup& wakeup = WakeupOf(record.subject);
  slices_[record.processor] = {
      .open = true,
      .start = record,
      .wakeup = wakeup.subject == record.subject ? std::exchange(wakeup, {}) : Wakeup{}};
}

void TraceWriter::Stop(const TraceRecord& record, std::string_view how, std::string_view reason) {
  if (record.processor == TraceRecord::kNoProcessor) {
    Mark(record.processor, record.time, how);
    Put(R"("who":")");
    PutSubject(record);
    if (!reason.empty()) Put(R"(","reason":")");
    Put(reason);
    return Put(R"("}})");
  }
  Slice& slice = slices_[record.processor];
  if (slice.start.time == 0 && record.subject > 0) {  // It was running when the trace began.
    slice = {.open = true, .start = record, .wakeup = {}};
    slice.start.time = start_;
  }
  Close(record.processor, record.time, how, reason);
}

void TraceWriter::Close(int processor, Nanos time, std::string_view how, std::string_view reason) {
  Slice& slice = slices_[processor];
  if (!std::exchange(slice.open, false)) return;
  BeginEvent(processor, slice.start.time, std::max<Nanos>(time - slice.start.time, 0));
  PutSubject(slice.start);
  BeginArgs(slice.wakeup.flow, "in");
  Put(R"("goroutine":)");
  PutNumber(slice.start.subject);
  if (slice.wakeup.flow != 0) {
    Put(slice.wakeup.reason == WaitReason::kRunnable ? R"(,"started by":")" : R"(,"woken by":")");
    PutParty(slice.wakeup.by);
    Put("\"");
  }
  Put(R"(,"until":")");
  Put(how);
  if (!reason.empty()) Put(R"(","reason":")");
  Put(reason);
  Put(R"("}})");
}

void TraceWriter::AddWakeup(const TraceRecord& record) {
  const bool spawn = record.event == TraceEvent::kSpawn;
  const uint64_t flow = record.subject > 0 ? ++flows_ : 0;
  WakeupOf(record.subject) = {record.subject, record.actor, flow, record.reason};
  BeginEvent(record.processor, record.time, 0);
  Put(spawn ? "go" : "wake");
  BeginArgs(flow, "out");
  Put(R"("who":")");
  PutSubject(record);
  Put(R"(","by":")");
  PutParty(record.actor);
  if (spawn) {
    Put(R"(","at":")");
    PutEscaped(record.created_at.file_name());
    Put(":");
    PutNumber(record.created_at.line());
  } else {
    Put(R"(","reason":")");
    Put(NameOf(record.reason));
  }
  Put(R"("}})");
}

void TraceWriter::NameTrack(int processor) {
  Put(",\n"
      R"({"ph":"M","name":"thread_name","pid":)");
  PutNumber(pid_);
  Put(R"(,"tid":)");
  PutNumber(TrackId(processor));
  if (processor == TraceRecord::kNoProcessor) return Put(R"(,"args":{"name":"no P"}})");
  Put(R"(,"args":{"name":"P)");
  PutNumber(processor);
  Put(R"("}})");
}

void TraceWriter::BeginEvent(int processor, Nanos time, Nanos duration) {
  if (!named_[processor + 1]) {
    named_[processor + 1] = true;
    NameTrack(processor);
  }
  Put(",\n"
      R"({"ph":"X","pid":)");
  PutNumber(pid_);
  Put(R"(,"tid":)");
  PutNumber(TrackId(processor));
  Put(R"(,"ts":)");
  PutMicroseconds(time - start_);
  Put(R"(,"dur":)");
  PutMicroseconds(duration);
  Put(R"(,"name":")");
}

void TraceWriter::BeginArgs(uint64_t flow, std::string_view direction) {
  if (flow == 0) return Put(R"(","args":{)");
  Put(R"(","bind_id":)");
  PutNumber(static_cast<int64_t>(flow));
  Put(R"(,"flow_)");
  Put(direction);
  Put(R"(":true,"args":{)");
}

void TraceWriter::Mark(int processor, Nanos time, std::string_view name) {
  BeginEvent(processor, time, 0);
  Put(name);
  BeginArgs();
}

void TraceWriter::Put(std::string_view text) {
  if (text.size() > buffer_.size() - buffered_) [[unlikely]]
    Flush();
  std::ranges::copy(text, buffer_.data() + buffered_);
  buffered_ += text.size();
}

void TraceWriter::PutNumber(int64_t number) {
  std::array<char, 20> digits{};
  Put({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

void TraceWriter::PutMicroseconds(Nanos time) {
  PutNumber(time / kMicrosecond);
  if (time == 0) return;
  const auto digit = [time](int unit) { return static_cast<char>('0' + time / unit % 10); };
  const std::array fraction{'.', digit(100), digit(10), digit(1)};
  Put({fraction.data(), fraction.size()});
}

// A name is any bytes, and may have been cut short within a character.
void TraceWriter::PutEscaped(std::string_view text) {
  while (!text.empty()) {
    const auto c = static_cast<unsigned char>(text[0]);
    const size_t size = c < 0x80 ? 1 : SequenceSize(text);
    if (size == 0) {
      Put("\\ufffd");
    } else if (c < ' ' || c == '"' || c == '\\') {
      std::array<char, 7> escape{};
      absl::SNPrintF(escape.data(), escape.size(), "\\u%04x", c);
      Put(escape.data());
    } else {
      Put(text.substr(0, size));
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
}

void TraceWriter::PutParty(Party party) {
  if (party == 0) return Put("timer or poller");
  Put(party > 0 ? "goroutine " : "thread ");
  PutNumber(std::abs(party));
}

void TraceWriter::PutSubject(const TraceRecord& record) {
  PutParty(record.subject);
  if (record.name_size > 0) Put(" ");
  PutEscaped({record.name.data(), record.name_size});
}

void TraceWriter::Flush() {
  const std::string_view text(buffer_.data(), std::exchange(buffered_, 0));
  for (size_t done = 0; done < text.size() && error_ == 0;) {
    const ssize_t written = write(fd_, text.data() + done, text.size() - done);
    if (written < 0 && errno != EINTR) error_ = errno;
    if (written > 0) done += static_cast<size_t>(written);
  }
}

int TraceWriter::Finish() {
  const Nanos now = ReadClock();
  for (const Processor* processor : AllProcessors()) {
    Close(processor->id, now, "end of trace");
    if (!named_[processor->id + 1] && !Retiring(*processor)) NameTrack(processor->id);
  }
  Put("\n]}\n");
  Flush();
  if (close(fd_) != 0 && error_ == 0) error_ = errno;
  return error_;
}

}  // namespace goro::detail
