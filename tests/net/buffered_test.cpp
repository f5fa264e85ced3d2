// BufReader, BufWriter, ReadFull and Copy, over a Conn that follows a script.
#include <deque>
#include <vector>

#include "net/support/connections.hpp"

namespace goro::test {
namespace {

using net::BufReader;
using net::Conn;
using Script = std::deque<absl::StatusOr<std::string>>;

// Reads give the script's entries and then the end. Writes are recorded, as long as there is room.
class Scripted final : public net::ConnImpl {
 public:
  explicit Scripted(Script script) : script_(std::move(script)) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    if (script_.empty()) return 0;
    const absl::StatusOr<std::string> next = script_.front();
    script_.pop_front();
    if (!next.ok()) return next.status();
    if (next->size() > buffer.size()) script_.emplace_front(next->substr(buffer.size()));
    return next->copy(buffer.data(), buffer.size());
  }

  absl::Status Write(std::span<const std::string_view> pieces, size_t& written) override {
    std::string joined;
    for (const std::string_view piece : pieces) joined += piece;
    written += writes.emplace_back(joined.substr(0, room)).size();
    room -= written;
    return written == joined.size() ? absl::OkStatus() : absl::UnavailableError("full");
  }

  absl::Status Close() override { return absl::OkStatus(); }
  absl::Status SetReadDeadline(TimePoint /*deadline*/) override { return absl::OkStatus(); }
  absl::Status SetWriteDeadline(TimePoint /*deadline*/) override { return absl::OkStatus(); }

  std::vector<std::string> writes;
  size_t room = SIZE_MAX;

 private:
  Script script_;
};

Conn Giving(Script script = {}) { return Conn::Make<Scripted>(std::move(script)); }
absl::Status Late() { return absl::DeadlineExceededError("late"); }

TEST(BufReaderTest, FindsLinesHoweverTheyAreSplit) {
  const std::string long_line(100, 'x');
  const std::string text = "one\r\n\ntwo\rthree\n" + long_line + "\r\n\r\nlast\r";
  for (size_t size = 1; size <= text.size(); ++size) {
    Script script;
    for (size_t i = 0; i < text.size(); i += size) script.emplace_back(text.substr(i, size));
    BufReader reader(Giving(script), 16);
    for (const char* line : {"one", "", "two\rthree", long_line.c_str(), "", "last\r"}) {
      EXPECT_EQ(Must(reader.ReadLine(100)), line);
    }
    EXPECT_ERROR(reader.ReadLine(), kOutOfRange, "EOF");
  }
}

TEST(BufReaderTest, RefusesALongLineEarlyAndKeepsIt) {
  BufReader reader(Giving({"1234", "5", Late(), "\r\n123\r"}));
  EXPECT_ERROR(reader.ReadLine(4), kResourceExhausted, "line is longer than 4 bytes");
  EXPECT_EQ(reader.Buffered(), 5);
  EXPECT_EQ(reader.ReadLine(5).status(), Late());
  EXPECT_EQ(Must(reader.ReadLine(5)), "12345");
  EXPECT_ERROR(reader.ReadLine(3), kResourceExhausted, "3 bytes");
  EXPECT_EQ(Must(reader.ReadLine(SIZE_MAX)), "123\r");
}

TEST(BufReaderTest, AllowsLinesOf64KiBByDefault) {
  const std::string line(65536, 'x');
  BufReader reader(Giving({line + "\r\n" + line + "x\n"}));
  EXPECT_EQ(Must(reader.ReadLine()).size(), line.size());
  EXPECT_ERROR(reader.ReadLine(), kResourceExhausted, "65536");
}

TEST(BufReaderTest, PeeksDiscardsAndReadsInOrder) {
  const std::string data = Pattern(200);
  BufReader reader(Giving({data}), 16);
  EXPECT_EQ(Must(reader.Peek(40)), data.substr(0, 40));
  EXPECT_OK(reader.Discard(70));
  std::string middle(100, '\0');
  EXPECT_OK(net::ReadFull(reader, middle));
  EXPECT_EQ(middle, data.substr(70, 100));
  EXPECT_ERROR(reader.Peek(SIZE_MAX), kOutOfRange, "unexpected EOF");
  size_t discarded = 0;
  EXPECT_ERROR(reader.Discard(31, &discarded), kOutOfRange, "EOF");
  EXPECT_EQ(discarded, 30);
  EXPECT_EQ(Must(reader.Read(middle)), 0);
}

TEST(BufWriterTest, WritesWhenFullOrFlushedButNotWhenDestroyed) {
  const Conn conn = Giving();
  {
    net::BufWriter writer(conn, 16);
    for (const char* text : {"0123", "4567", "this overflows", "a"}) EXPECT_OK(writer.Write(text));
    EXPECT_EQ(writer.Buffered(), 1);
    EXPECT_OK(writer.Flush());
    EXPECT_OK(writer.Flush());
    EXPECT_OK(writer.Write("never sent"));
  }
  EXPECT_THAT(conn.As<Scripted>()->writes, testing::ElementsAre("01234567this overflows", "a"));
}

TEST(BufWriterTest, AFailureSticks) {
  const Conn conn = Giving();
  conn.As<Scripted>()->room = 2;
  net::BufWriter writer(conn);
  EXPECT_OK(writer.Write("abc"));
  EXPECT_ERROR(writer.Flush(), kUnavailable, "full");
  conn.As<Scripted>()->room = 100;
  EXPECT_ERROR(writer.Write("d"), kUnavailable, "full");
  EXPECT_ERROR(writer.Flush(), kUnavailable, "full");
  EXPECT_THAT(conn.As<Scripted>()->writes, testing::ElementsAre("ab"));
}

TEST(ReadFullTest, TellsACleanEndFromACutOne) {
  const Conn conn = Giving({"ab", "cde", Late(), "fg"});
  std::string buffer(4, '\0');
  size_t read = 0;
  EXPECT_OK(net::ReadFull(conn, buffer, &read));
  EXPECT_EQ(buffer, "abcd");
  EXPECT_EQ(net::ReadFull(conn, buffer, &read), Late());
  EXPECT_EQ(read, 1);
  EXPECT_EQ(net::ReadFull(conn, buffer, &read), absl::OutOfRangeError("unexpected EOF"));
  EXPECT_EQ(read, 2);
  EXPECT_EQ(net::ReadFull(conn, buffer, &read), absl::OutOfRangeError("EOF"));
}

TEST(CopyTest, StartsWithWhatAReaderHasBuffered) {
  BufReader reader(Giving({"header\nbo", "dy"}));
  EXPECT_EQ(Must(reader.ReadLine()), "header");
  const Conn sink = Giving();
  EXPECT_EQ(Must(net::Copy(sink, reader)), 4);
  EXPECT_THAT(sink.As<Scripted>()->writes, testing::ElementsAre("bo", "dy"));
  EXPECT_EQ(reader.Buffered(), 0);
}

TEST(CopyTest, CountsUpToAFailureOnEitherSide) {
  const Conn sink = Giving();
  int64_t copied = 0;
  Scripted any_reader({"abc", Late()});
  EXPECT_EQ(net::Copy(sink, any_reader, &copied).status(), Late());
  EXPECT_EQ(copied, 3);
  sink.As<Scripted>()->room = 4;
  EXPECT_ERROR(net::Copy(sink, Giving({"abc", "def"}), &copied), kUnavailable, "full");
  EXPECT_EQ(copied, 4);
}

}  // namespace
}  // namespace goro::test
