// A chat server. Run `chat [ADDRESS]`, and join with `nc 127.0.0.1 7000`.
//
// One goroutine owns the room, and so needs no lock. Each client has two more: one reads its lines,
// and one writes what the room has queued for it.
#include <algorithm>
#include <goro/goro.hpp>
#include <goro/net.hpp>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "serve.hpp"

namespace {

using namespace std::chrono_literals;
using goro::net::Conn;
using Outbox = goro::Chan<std::string>;

constexpr size_t kMaxLine = 4096;
constexpr size_t kOutboxSize = 1024;
constexpr auto kPatience = 1s;  // With a client whose outbox is full.

struct Event {
  enum class Kind { kJoin, kSay, kLeave };
  Kind kind;
  Outbox from;
  std::string text{};  // A name or a line.
};

class Room {
 public:
  void Handle(const Event& event) {
    if (event.kind == Event::Kind::kJoin) {
      names_[event.from] = event.text;
      return Broadcast(absl::StrCat("* ", event.text, " has joined\n"));
    }
    const auto member = names_.find(event.from);
    if (member == names_.end()) return;  // It has been dropped.
    if (event.kind == Event::Kind::kLeave) return Remove(event.from);
    Broadcast(absl::StrCat(member->second, ": ", event.text, "\n"));
  }

 private:
  // A client that does not read is dropped, so that it cannot stall the others.
  void Broadcast(const std::string& line) {
    std::vector<Outbox> stalled;
    for (const auto& [outbox, name] : names_) {
      if (goro::Select(goro::Send(outbox, line), goro::Timeout(kPatience)) == 1) {
        stalled.push_back(outbox);
      }
    }
    for (const Outbox& outbox : stalled) Remove(outbox);
  }

  void Remove(const Outbox& outbox) {
    const auto member = names_.extract(outbox);
    if (member.empty()) return;
    outbox.Close();
    Broadcast(absl::StrCat("* ", member.mapped(), " has left\n"));
  }

  std::unordered_map<Outbox, std::string> names_;
};

// Keeps one client from sending commands to the terminals of the others.
std::string Printable(std::string text) {
  std::ranges::replace_if(text, absl::ascii_iscntrl, ' ');
  return std::string(absl::StripAsciiWhitespace(text));
}

void WriteLines(const Conn& conn, const Outbox& outbox) {
  for (const std::string& line : outbox) {
    conn.SetWriteDeadline(goro::Now() + 30s).IgnoreError();
    if (!conn.Write(line).ok()) conn.Close().IgnoreError();  // The reader then leaves the room.
  }
  conn.Close().IgnoreError();
}

void Chat(const Conn& conn, const goro::SendChan<Event>& room) {
  goro::net::BufReader reader(conn);
  std::string name;
  while (name.empty()) {
    if (!conn.Write("What is your name?\n").ok()) return;
    const absl::StatusOr<std::string> line = reader.ReadLine(kMaxLine);
    if (!line.ok()) return;
    name = Printable(*line);
  }
  const Outbox outbox(kOutboxSize);
  goro::Go(WriteLines, conn, outbox);
  room.Send({Event::Kind::kJoin, outbox, name});
  absl::StatusOr<std::string> line;
  while ((line = reader.ReadLine(kMaxLine)).ok()) {
    room.Send({Event::Kind::kSay, outbox, Printable(*line)});
  }
  if (absl::IsResourceExhausted(line.status())) {
    conn.Write(absl::StrCat("* ", line.status().message(), "\n")).IgnoreError();
  }
  room.Send({Event::Kind::kLeave, outbox});
}

}  // namespace

int main(int argc, char** argv) {
  const goro::Chan<Event> events;
  goro::Go([events] {
    Room room;
    for (const Event& event : events) room.Handle(event);
  });
  return Serve(argc > 1 ? argv[1] : "127.0.0.1:7000",
               [events](const Conn& conn) { Chat(conn, events); });
}
