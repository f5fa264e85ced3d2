// An endless pipeline that its consumer stops, leaving no goroutine behind.
#include <cstdint>
#include <goro/goro.hpp>
#include <iostream>

namespace {

// Returns false if `ctx` ended first.
bool Emit(const goro::Context& ctx, const goro::SendChan<int64_t>& out, int64_t value) {
  return goro::Select(goro::Send(out, value), goro::Recv(ctx.Done())) == 0;
}

goro::RecvChan<int64_t> Count(const goro::Context& ctx, goro::WaitGroup& stages) {
  goro::Chan<int64_t> out;
  stages.Go([ctx, out] {
    int64_t n = 1;
    while (Emit(ctx, out, n)) ++n;
    out.Close();
  });
  return out;
}

goro::RecvChan<int64_t> Square(const goro::Context& ctx, goro::WaitGroup& stages,
                               const goro::RecvChan<int64_t>& in) {
  goro::Chan<int64_t> out;
  stages.Go([ctx, in, out] {
    for (const int64_t n : in) {
      if (!Emit(ctx, out, n * n)) break;
    }
    out.Close();
  });
  return out;
}

}  // namespace

int main() {
  const auto [ctx, cancel] = goro::WithCancel(goro::Background());
  goro::WaitGroup stages;
  for (const int64_t square : Square(ctx, stages, Count(ctx, stages))) {
    if (square > 25) break;
    std::cout << square << '\n';
  }
  cancel();
  stages.Wait();
  std::cout << "every stage has stopped\n";
}
