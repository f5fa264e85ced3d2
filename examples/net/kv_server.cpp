// A key-value server that speaks Redis's protocol. Run `kv_server [ADDRESS]`, and then
//
//   redis-cli -p 7003 set greeting hello
//   redis-benchmark -p 7003 -t ping,set,get,incr,mset -P 16 -q
#include <algorithm>
#include <cstdint>
#include <goro/goro.hpp>
#include <goro/net.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "serve.hpp"

namespace {

namespace net = goro::net;
using Command = std::vector<std::string>;

constexpr size_t kMaxArguments = 1 << 20;
constexpr size_t kMaxCommandSize = 64 << 20;

// The number in a line such as "*3" or "$5".
absl::StatusOr<size_t> ParseCount(const std::string& line, char mark, size_t max) {
  size_t count = 0;
  if (line.starts_with(mark) && absl::SimpleAtoi(line.substr(1), &count) && count <= max) {
    return count;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("expected '", std::string(1, mark), "' and a number up to ", max));
}

// A command is an array of counted strings, or a line of words as typed into nc.
absl::StatusOr<Command> ReadCommand(net::BufReader& reader) {
  absl::StatusOr<std::string> line = reader.ReadLine();
  if (!line.ok()) return line.status();
  if (!line->starts_with('*')) {
    Command words = absl::StrSplit(*line, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    return words;
  }
  const absl::StatusOr<size_t> count = ParseCount(*line, '*', kMaxArguments);
  if (!count.ok()) return count.status();
  Command command;
  for (size_t room = kMaxCommandSize; command.size() < *count; room -= command.back().size()) {
    if (line = reader.ReadLine(); !line.ok()) return line.status();
    const absl::StatusOr<size_t> size = ParseCount(*line, '$', room);
    if (!size.ok()) return size.status();
    const absl::StatusOr<std::string_view> bytes = reader.Peek(*size + 2);
    if (!bytes.ok()) return bytes.status();
    if (!bytes->ends_with("\r\n")) return absl::InvalidArgumentError("expected CRLF");
    command.emplace_back(bytes->substr(0, *size));
    reader.Discard(*size + 2).IgnoreError();
  }
  return command;
}

constexpr const char* kOk = "+OK\r\n";
std::string Error(absl::string_view text) { return absl::StrCat("-ERR ", text, "\r\n"); }
std::string Number(int64_t number) { return absl::StrCat(":", number, "\r\n"); }
std::string Text(const std::string& text) {
  return absl::StrCat("$", text.size(), "\r\n", text, "\r\n");
}

class Store {
 public:
  // `command` starts with its name in lower case. Returns the reply.
  std::string Execute(Command& command) {
    const std::string& name = command[0];
    const size_t arguments = command.size() - 1;
    if (name == "ping" && arguments == 0) return "+PONG\r\n";
    if ((name == "ping" || name == "echo") && arguments == 1) return Text(command[1]);
    // The clients ask these two when they start.
    if (name == "command") return "*0\r\n";
    if (name == "config" && arguments == 2) return "*2\r\n" + Text(command[2]) + Text("");

    const std::scoped_lock lock(mutex_);
    if (name == "get" && arguments == 1) return Get(command[1]);
    if (name == "set" && arguments == 2) return Set(command);
    if (name == "mset" && arguments > 0 && arguments % 2 == 0) return Set(command);
    if (name == "incr" && arguments == 1) return Increment(command[1]);
    if (name == "dbsize" && arguments == 0) return Number(std::ssize(values_));
    if ((name == "del" || name == "exists") && arguments > 0) {
      return Number(std::count_if(command.begin() + 1, command.end(), [&](const std::string& key) {
        return name == "del" ? values_.erase(key) > 0 : values_.contains(key);
      }));
    }
    return Error(absl::StrCat("unknown command '", absl::CHexEscape(name.substr(0, 64)), "' with ",
                              arguments, " arguments"));
  }

 private:
  std::string Get(const std::string& key) const {
    const auto found = values_.find(key);
    return found != values_.end() ? Text(found->second) : "$-1\r\n";
  }

  std::string Set(Command& pairs) {
    for (size_t i = 1; i < pairs.size(); i += 2) values_[pairs[i]] = std::move(pairs[i + 1]);
    return kOk;
  }

  std::string Increment(const std::string& key) {
    std::string& value = values_.try_emplace(key, "0").first->second;
    int64_t number = 0;
    if (!absl::SimpleAtoi(value, &number) || number == INT64_MAX) {
      return Error("value is not an integer or out of range");
    }
    value = absl::StrCat(++number);
    return Number(number);
  }

  goro::Mutex mutex_;
  absl::flat_hash_map<std::string, std::string> values_;  // Under mutex_.
};

void Converse(const net::Conn& conn, Store& store) {
  net::BufReader reader(conn, 16 << 10);
  net::BufWriter writer(conn, 16 << 10);
  // The replies to a pipeline of commands go out together. A failed Write shows in Flush.
  while (reader.Buffered() > 0 || writer.Flush().ok()) {
    absl::StatusOr<Command> command = ReadCommand(reader);
    if (!command.ok()) {
      if (!absl::IsOutOfRange(command.status())) {
        const std::string why = absl::StrCat("Protocol error: ", command.status().message());
        writer.Write(Error(why)).IgnoreError();
      }
      break;
    }
    if (command->empty()) continue;
    absl::AsciiStrToLower(&command->front());
    const bool quit = command->front() == "quit";
    writer.Write(quit ? kOk : store.Execute(*command)).IgnoreError();
    if (quit) break;
  }
  writer.Flush().IgnoreError();
}

}  // namespace

int main(int argc, char** argv) {
  return Serve(argc > 1 ? argv[1] : "127.0.0.1:7003",
               [store = std::make_shared<Store>()](const net::Conn& c) { Converse(c, *store); });
}
