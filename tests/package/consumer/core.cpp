// Passes a line through a socket and a channel, with only goro::goro.
#include <chrono>
#include <goro/goro.hpp>
#include <goro/net.hpp>
#include <optional>
#include <string>

int main() {
  const goro::net::Listener listener = goro::net::Listen("tcp", "127.0.0.1:0").value();
  const goro::Chan<std::string> lines;
  goro::Go([listener, lines] {
    goro::net::BufReader reader(listener.Accept().value());
    lines.Send(reader.ReadLine().value());
  });

  const goro::net::Conn conn = goro::net::Dial("tcp", listener.Addr().String()).value();
  if (!conn.Write("hello\n").ok()) return 1;
  std::optional<std::string> line;
  goro::Select(goro::Recv(lines, &line), goro::Timeout(std::chrono::minutes(1)));
  return line == "hello" ? 0 : 1;
}
