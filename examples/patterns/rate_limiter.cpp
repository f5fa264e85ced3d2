// A token bucket: a buffered channel that a ticker refills. It allows a burst, then a steady rate.
#include <chrono>
#include <goro/goro.hpp>
#include <iostream>

namespace {

using namespace std::chrono_literals;

class RateLimiter {
 public:
  RateLimiter(std::chrono::milliseconds period, int burst) : tokens_(burst) {
    for (int i = 0; i < burst; ++i) tokens_.Send();
    refiller_.Go([this, ticker = goro::Ticker(period), done = refiller_.Context().Done()] {
      while (goro::Select(goro::Recv(ticker.C()), goro::Recv(done)) == 0) {
        goro::Select(goro::Send(tokens_), goro::Default());  // A full bucket loses the token.
      }
    });
  }

  // Parks until the caller may go ahead, or `ctx` ends.
  [[nodiscard]] absl::Status Wait(const goro::Context& ctx) const {
    const bool allowed = goro::Select(goro::Recv(tokens_), goro::Recv(ctx.Done())) == 0;
    return allowed ? absl::OkStatus() : ctx.Err();
  }

 private:
  const goro::Chan<> tokens_;
  goro::ErrGroup refiller_;  // Last, so that its destructor stops the goroutine first.
};

}  // namespace

int main() {
  const goro::TimePoint start = goro::Now();
  RateLimiter limiter(20ms, /*burst=*/3);
  for (int request = 1; request <= 8; ++request) {
    const auto [ctx, cancel] = goro::WithTimeout(goro::Background(), 1min);
    if (const absl::Status status = limiter.Wait(ctx); !status.ok()) {
      std::cerr << status << '\n';
      return 1;
    }
    std::cout << "request " << request << " at " << (goro::Now() - start) / 1ms << " ms\n";
  }
}
