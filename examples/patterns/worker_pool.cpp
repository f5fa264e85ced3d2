// A fixed number of workers take jobs from one channel, and put results on another.
#include <goro/goro.hpp>
#include <iostream>

namespace {

struct Job {
  int first;
  int end;
};

int CountPrimes(Job job) {
  int primes = 0;
  for (int n = job.first; n < job.end; ++n) {
    int divisor = 2;
    while (divisor * divisor <= n && n % divisor != 0) ++divisor;
    if (n >= 2 && divisor * divisor > n) ++primes;
  }
  return primes;
}

}  // namespace

int main() {
  constexpr int kLimit = 1'000'000;
  constexpr int kStep = 10'000;
  const goro::Chan<Job> jobs;
  const goro::Chan<int> results;

  goro::Go([jobs] {
    for (int first = 0; first < kLimit; first += kStep) jobs.Send({first, first + kStep});
    jobs.Close();
  });

  goro::Go([jobs, results] {
    goro::WaitGroup workers;
    for (int i = 0; i < goro::GOMAXPROCS(0); ++i) {
      workers.Go([&] {
        for (const Job job : jobs) results.Send(CountPrimes(job));
      });
    }
    workers.Wait();
    results.Close();  // Only now can nobody send.
  });

  int primes = 0;
  int finished = 0;
  for (const int count : results) {
    primes += count;
    ++finished;
  }
  std::cout << primes << " primes below " << kLimit << ", counted in " << finished << " jobs\n";
}
