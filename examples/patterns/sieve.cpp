// The concurrent prime sieve: a chain of goroutines, each of which filters out one prime's
// multiples.
#include <goro/goro.hpp>
#include <iostream>

#include "absl/strings/numbers.h"

namespace {

void Generate(const goro::SendChan<int>& out) {
  for (int n = 2;; ++n) out.Send(n);
}

void Filter(const goro::RecvChan<int>& in, const goro::SendChan<int>& out, int prime) {
  for (const int n : in) {
    if (n % prime != 0) out.Send(n);
  }
}

}  // namespace

int main(int argc, char** argv) {
  int count = 20;
  if (argc > 2 || (argc == 2 && !absl::SimpleAtoi(argv[1], &count)) || count < 0) {
    std::cerr << "usage: sieve [NUMBER OF PRIMES]\n";
    return 2;
  }
  goro::Chan<int> candidates;
  goro::Go(Generate, candidates);
  for (int i = 0; i < count; ++i) {
    const int prime = *candidates.Recv();
    std::cout << prime << '\n';
    const goro::Chan<int> filtered;
    goro::Go(Filter, candidates, filtered, prime);
    candidates = filtered;
  }
  // As in Go, the goroutines that are left end with the process.
}
