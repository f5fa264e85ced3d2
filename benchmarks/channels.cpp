// The twins of go/channels.go.
#include <array>
#include <optional>

#include "shapes.hpp"
#include "workload.hpp"

namespace bench {

using namespace std::chrono_literals;
using goro::Chan;
using goro::Go;
using goro::Recv;

int64_t Rally(int n) {
  int64_t x = 0;
  const Chan<int64_t> ping;
  const Chan<int64_t> pong;
  Go([ping, pong] {
    for (const int64_t v : ping) pong.Send(v + 1);
  });
  for (int i = 0; i < n; ++i) {
    ping.Send(x);
    x = *pong.Recv();
  }
  ping.Close();
  return x;
}

Result Ring(int64_t size, int64_t laps) {
  return PerOp(size * laps, [=] {
    int64_t x = 0;
    const Chan<int64_t> first;
    Chan<int64_t> last = first;
    for (int64_t i = 0; i < size; ++i) {
      const Chan<int64_t> out;
      Go([in = last, out] {
        for (const int64_t v : in) out.Send(v + 1);
        out.Close();
      });
      last = out;
    }
    for (int64_t lap = 0; lap < laps; ++lap) {
      first.Send(x);
      x = *last.Recv();
    }
    first.Close();
    return x;
  });
}

Result Flow(int senders, int receivers, int capacity) {
  constexpr int kN = 3'200'000;
  return PerOp(kN, [=] {
    const Chan<int64_t> c(capacity);
    goro::WaitGroup sending;
    goro::WaitGroup receiving;
    std::atomic<int64_t> total = 0;
    for (int k = 0; k < senders; ++k) {
      sending.Go([c, count = kN / senders] {
        for (int64_t i = 0; i < count; ++i) c.Send(i);
      });
    }
    for (int k = 0; k < receivers; ++k) {
      receiving.Go([c, &total] {
        int64_t sum = 0;
        for (const int64_t v : c) sum += v;
        total += sum;
      });
    }
    sending.Wait();
    c.Close();
    receiving.Wait();
    return total.load();
  });
}

namespace {

Result Uncontended() {
  constexpr int kN = 10'000'000;
  return PerOp(kN, [] {
    int64_t sum = 0;
    const Chan<int64_t> c(100);
    for (int batch = 0; batch < kN / 100; ++batch) {
      for (int64_t i = 0; i < 100; ++i) c.Send(i);
      for (int i = 0; i < 100; ++i) sum += *c.Recv();
    }
    return sum;
  });
}

// Request and response, with a new reply channel for each request.
Result Create() {
  constexpr int kN = 1'000'000;
  struct Request {
    int64_t x;
    Chan<int64_t> reply;
  };
  return PerOp(kN, [] {
    int64_t sum = 0;
    const Chan<Request> requests;
    Go([requests] {
      for (const Request& r : requests) r.reply.Send(r.x + 1);
    });
    for (int64_t i = 0; i < kN; ++i) {
      const Chan<int64_t> reply(1);
      requests.Send({i, reply});
      sum += *reply.Recv();
    }
    requests.Close();
    return sum;
  });
}

Result PingPong() {
  constexpr int kN = 2'000'000;
  return PerOp(kN, [] { return Rally(kN); });
}

Result Sieve() {
  constexpr int kPrimes = 2000;
  return PerOp(kPrimes, [] {
    int64_t sum = 0;
    const Chan<int64_t> source;
    Go([source] {
      for (int64_t i = 2;; ++i) source.Send(i);
    });
    Chan<int64_t> last = source;
    for (int i = 0; i < kPrimes; ++i) {
      const Chan<int64_t> out;
      const int64_t prime = *last.Recv();
      sum += prime;
      Go([in = last, out, prime] {
        for (const int64_t v : in) {
          if (v % prime != 0) out.Send(v);
        }
      });
      last = out;
    }
    return sum;
  });
}

Result FanIn(int capacity) {
  constexpr int kN = 2'000'000;
  return PerOp(kN, [=] {
    int64_t sum = 0;
    std::array<Chan<int64_t>, 4> c = {nullptr, nullptr, nullptr, nullptr};
    for (Chan<int64_t>& source : c) {
      source = Chan<int64_t>(capacity);
      Go([source] {
        for (int64_t i = 0; i < kN / 4; ++i) source.Send(i);
      });
    }
    for (int i = 0; i < kN; ++i) {
      std::optional<int64_t> v;
      goro::Select(Recv(c[0], &v), Recv(c[1], &v), Recv(c[2], &v), Recv(c[3], &v));
      sum += *v;
    }
    return sum;
  });
}

Result SelectDefault() {
  constexpr int kN = 5'000'000;
  return PerOp(kN, [] {
    int64_t misses = 0;
    const Chan<int64_t> a;
    const Chan<int64_t> b(1);
    for (int i = 0; i < kN; ++i) {
      if (goro::Select(Recv(a), Recv(b), goro::Default()) == 2) ++misses;
    }
    return misses;
  });
}

Result SelectTimeout() {
  constexpr int kN = 1'000'000;
  return PerOp(kN, [] {
    int64_t sum = 0;
    const Chan<int64_t> c;
    Go([c] {
      for (int64_t i = 0; i < kN; ++i) c.Send(i);
    });
    for (int i = 0; i < kN; ++i) {
      std::optional<int64_t> v;
      if (goro::Select(Recv(c, &v), goro::Timeout(1min)) == 0) sum += *v;
    }
    return sum;
  });
}

[[maybe_unused]] const bool kAdded = AddWorkloads({
    {"chan_uncontended", Uncontended},
    {"chan_create", Create},
    {"chan_pingpong", PingPong},
    {"chan_ring", [] { return Ring(1000, 3000); }},
    {"chan_sieve", Sieve},
    {"chan_spsc_0", [] { return Flow(1, 1, 0); }},
    {"chan_spsc_1", [] { return Flow(1, 1, 1); }},
    {"chan_spsc_128", [] { return Flow(1, 1, 128); }},
    {"chan_mpsc_128", [] { return Flow(8, 1, 128); }},
    {"chan_mpmc_0", [] { return Flow(4, 4, 0); }},
    {"chan_mpmc_1024", [] { return Flow(64, 64, 1024); }},
    {"select_0", [] { return FanIn(0); }},
    {"select_128", [] { return FanIn(128); }},
    {"select_default", SelectDefault},
    {"select_timeout", SelectTimeout},
});

}  // namespace
}  // namespace bench
