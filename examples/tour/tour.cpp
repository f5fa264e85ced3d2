// A short tour: a pipeline with select, an echo server with 1,000 clients, and a blocked thread
// that hands off its P. Each part prints what it measured.
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <goro/goro.hpp>
#include <goro/net.hpp>
#include <optional>
#include <string>
#include <system_error>

#include "absl/strings/str_format.h"

namespace {

using namespace std::chrono_literals;
namespace net = goro::net;

double SecondsSince(goro::TimePoint start) {
  return std::chrono::duration<double>(goro::Now() - start).count();
}

void Pipeline() {
  absl::PrintF("1. A pipeline: count -> square -> select, until a timer fires\n");
  const goro::Chan<int64_t> numbers;
  const goro::Chan<int64_t> squares;
  const goro::Chan<> stop;
  goro::Go([numbers, stop] {
    int64_t next = 0;
    while (goro::Select(goro::Send(numbers, next), goro::Recv(stop)) == 0) ++next;
    numbers.Close();
  });
  goro::Go([numbers, squares] {
    for (const int64_t n : numbers) squares.Send(n * n);
    squares.Close();
  });

  const goro::TimePoint start = goro::Now();
  const goro::RecvChan<goro::TimePoint> time_up = goro::After(300ms);
  int64_t count = 0;
  int64_t last = 0;
  while (true) {
    std::optional<int64_t> square;
    if (goro::Select(goro::Recv(squares, &square), goro::Recv(time_up)) == 1) {
      stop.Close();  // Each stage closes the next, and the loop drains what is on its way.
    } else if (square) {
      ++count;
      last = *square;
    } else {
      break;
    }
  }
  absl::PrintF("   %d values through two unbuffered channels, %.0f ns each; the last was %d\n\n",
               count, SecondsSince(start) * 1e9 / static_cast<double>(count), last);
}

// Returns how many of `trips` messages came back intact.
int Converse(const net::Conn& conn, const std::string& message, int trips) {
  std::string reply(message.size(), '\0');
  int intact = 0;
  while (intact < trips && conn.Write(message).ok() && net::ReadFull(conn, reply).ok() &&
         reply == message) {
    ++intact;
  }
  return intact;
}

bool EchoServer() {
  constexpr int kClients = 1000;
  constexpr int kTrips = 50;
  absl::PrintF("2. An echo server: a goroutine for each of %d connections\n", kClients);
  // Both ends are in this process, and many shells allow only 1,024 descriptors until asked.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  if (limit.rlim_max < (2 * kClients) + 100 || setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    absl::PrintF("   skipped: `ulimit -Hn` allows only %d descriptors\n\n", limit.rlim_max);
    return true;
  }

  const net::Listener listener = net::Listen("tcp", "127.0.0.1:0").value();
  goro::WaitGroup server;
  server.Go([&] {
    while (const net::Conn conn = listener.Accept().value_or(nullptr)) {
      server.Go([conn] {
        std::array<char, 256> buffer{};
        while (const size_t count = conn.Read(buffer).value_or(0)) {
          if (!conn.Write({buffer.data(), count}).ok()) return;
        }
      });
    }
  });

  const goro::Chan<> go;
  goro::WaitGroup clients;
  std::atomic<int> intact = 0;
  for (int id = 0; id < kClients; ++id) {
    clients.Go([&, id, conn = net::Dial("tcp", listener.Addr().String()).value()] {
      go.Recv();
      intact += Converse(conn, "hello from client " + std::to_string(id), kTrips);
    });
  }
  const goro::Stats stats = goro::ReadStats();
  const goro::TimePoint start = goro::Now();
  go.Close();
  clients.Wait();
  absl::PrintF("   %d goroutines on %d threads: %d of %d echoes intact, %.0f a second\n\n",
               stats.goroutines, stats.threads, intact.load(), kClients * kTrips,
               intact / SecondsSince(start));
  listener.Close().IgnoreError();
  server.Wait();
  return intact == kClients * kTrips;
}

bool HandOff() {
  constexpr int kNaps = 200;
  absl::PrintF("3. One P, and a goroutine that blocks its thread in a bare read(2)\n");
  goro::GOMAXPROCS(1);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) throw std::system_error(errno, std::system_category(), "pipe");

  const uint64_t handoffs_before = goro::ReadStats().handoffs;
  const goro::Chan<goro::TimePoint> blocking(1);
  const goro::Chan<bool> got_byte;
  goro::Go([blocking, got_byte, from = ends[0]] {
    char byte = 0;
    blocking.Send(goro::Now());
    got_byte.Send(read(from, &byte, 1) == 1);
  });
  // The only P is with the blocked thread, so this goroutine goes on only if it is handed off.
  const double stalled = SecondsSince(*blocking.Recv());
  const goro::TimePoint start = goro::Now();
  for (int nap = 0; nap < kNaps; ++nap) goro::Sleep(1ms);
  absl::PrintF("   its P moved to another thread after %.0f us (hand-offs: %d)\n", stalled * 1e6,
               goro::ReadStats().handoffs - handoffs_before);
  absl::PrintF("   meanwhile %d sleeps of 1 ms took %.3f ms each\n\n", kNaps,
               SecondsSince(start) * 1e3 / kNaps);

  const bool resumed = write(ends[1], "!", 1) == 1 && *got_byte.Recv();
  for (const int end : ends) close(end);
  return resumed;
}

}  // namespace

int main() {
  absl::PrintF("goro, with GOMAXPROCS=%d\n\n", goro::GOMAXPROCS(0));
  const bool ok = goro::Run([] {
    Pipeline();
    return EchoServer() && HandOff();
  });
  absl::PrintF("%s\n", ok ? "The source is examples/tour/tour.cpp. `./dev bench` compares with Go."
                          : "That went wrong.");
  return ok ? 0 : 1;
}
