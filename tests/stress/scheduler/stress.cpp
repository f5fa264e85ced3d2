// Mixes all that the scheduler does, and checks that every value sent is received exactly once.
//
//   scheduler_stress [SECONDS [SEED]]
//
// It runs in rounds, each drawn from a seed of its own. Some are crowded; others are so quiet that
// a lost wake-up leaves nobody to cover for it. No wait is retried, so a lost one hangs its round.
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "goro/goro.hpp"
#include "goro/net.hpp"

namespace {

using namespace std::chrono_literals;
using goro::Chan;
using goro::Recv;
using goro::Select;

std::string round_name;  // Changes only between rounds.

[[noreturn]] void Fail(std::string_view what) {
  for (const std::string_view part : {std::string_view(round_name), what, {"\n"}}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  std::abort();
}

void Require(bool holds, std::string_view otherwise) {
  if (!holds) Fail(otherwise);
}

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int Below(int bound) { return static_cast<int>(engine_() % static_cast<uint64_t>(bound)); }
  std::chrono::microseconds Moment() { return 1us * Below(Below(16) == 0 ? 2000 : 80); }
  Dice Fork() { return Dice(engine_()); }

 private:
  std::mt19937_64 engine_;
};

void Spin(std::chrono::nanoseconds span) {
  for (const goro::TimePoint end = goro::Now() + span; goro::Now() < end;) {
  }
}

void WaitForSocket(Dice& dice) {
  std::array<int, 2> ends{};
  Require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "no socket");
  const goro::net::Conn conn = goro::net::FromFd(ends[0]).value();
  goro::AfterFunc(dice.Moment(), [far = ends[1]] { close(far); });
  std::array<char, 1> buffer{};
  Require(conn.Read(buffer).value_or(1) == 0, "a socket's end was not seen");
}

// The kernel's wait ends only if another goroutine runs meanwhile.
void BlockUntilAnotherRuns(Dice& dice) {
  std::array<int, 2> ends{};
  Require(pipe(ends.data()) == 0, "no pipe");
  goro::AfterFunc(dice.Moment(), [far = ends[1]] { close(far); });
  char byte = 0;
  const auto block = [&] { return read(ends[0], &byte, 1); };
  Require((dice.Below(2) == 0 ? block() : goro::Blocking(block)) == 0, "a read was interrupted");
  close(ends[0]);
}

// It runs for long enough to bias locks, which others then revoke.
void PlayPingPong(Dice& dice) {
  const Chan<int> ball(dice.Below(2));
  const int count = dice.Below(3000);
  goro::Go([ball, count] {
    for (int i = 0; i < count; ++i) ball.Send(i);
    ball.Close();
  });
  int expected = 0;
  for (const int value : ball) Require(value == expected++, "values came out of order");
  Require(expected == count, "a value was lost before a close");
}

void SpawnTree(int depth, std::atomic<int>& leaves) {
  if (depth == 0) return void(++leaves);
  goro::WaitGroup group;
  for (int i = 0; i < 3; ++i) group.Go([&] { SpawnTree(depth - 1, leaves); });
  group.Wait();
}

using Distraction = void (*)(Dice&);
constexpr auto kDistractions = std::to_array<Distraction>({
    WaitForSocket,
    BlockUntilAnotherRuns,
    PlayPingPong,
    [](Dice&) { goro::Gosched(); },
    [](Dice& dice) { Spin(dice.Below(40) == 0 ? 9ms : dice.Moment()); },
    [](Dice& dice) { Require(usleep(dice.Moment().count()) == 0, "a sleep was interrupted"); },
    [](Dice& dice) { goro::GOMAXPROCS(1 + dice.Below(dice.Below(2) == 0 ? 2 : 8)); },
    [](Dice& dice) {
      const goro::TimePoint end = goro::Now() + dice.Moment();
      errno = EDOM;
      goro::SleepUntil(end);
      Require(errno == EDOM && goro::Now() >= end, "a sleep changed errno, or ended early");
    },
    [](Dice& dice) {
      const goro::Timer timer(dice.Below(2) == 0 ? 1h : dice.Moment());
      const goro::TimePoint reset_at = goro::Now();
      goro::Run([&] { timer.Reset(dice.Moment()); });
      Require(timer.C().Recv() >= reset_at, "a timer gave a stale value");
    },
    [](Dice& dice) {
      goro::Run([&] {
        goro::LockOSThread();
        const pid_t thread = gettid();
        goro::Sleep(dice.Moment());
        Require(gettid() == thread, "a locked goroutine changed threads");
        if (dice.Below(4) != 0) goro::UnlockOSThread();
      });
    },
    [](Dice& dice) {
      static std::mutex mutex;
      const std::lock_guard hold(mutex);
      const std::string allocated(dice.Below(200'000), 'x');
      Spin(dice.Moment() / 4);
    },
    [](Dice&) {
      std::atomic<int> leaves = 0;
      SpawnTree(4, leaves);
      Require(leaves == 81, "a goroutine was lost or ran twice");
    },
});

class Round {
 public:
  explicit Round(uint64_t seed) : dice_(seed) {}

  // Returns the number of values that were passed.
  size_t Play() {
    goro::GOMAXPROCS(1 + dice_.Below(dice_.Below(2) == 0 ? 2 : 8));
    goro::WaitGroup receiving;
    goro::WaitGroup sending;
    Start(receiving, [this](Dice& dice) { ReceiveFromAll(dice); });
    for (int i = dice_.Below(crowd_); i > 0; --i) {
      Start(receiving, [this](Dice& dice) {
        dice.Below(2) == 0 ? ReceiveFromAll(dice) : ReceiveFromOne(dice);
      });
    }
    for (int i = 0; i < senders_; ++i) Start(sending, [this, i](Dice& dice) { Send(dice, i); });
    sending.Wait();
    for (const Chan<int>& channel : channels_) channel.Close();
    receiving.Wait();
    Require(std::ranges::all_of(received_, [](auto& times) { return times == 1; }),
            "a value was lost or received twice");
    return received_.size();
  }

 private:
  // On a plain thread, a locked goroutine or an ordinary one.
  template <class Role>
  void Start(goro::WaitGroup& group, Role role) {
    const int kind = dice_.Below(8);
    group.Add(1);
    auto run = [&group, role, kind, dice = dice_.Fork()]() mutable {
      if (kind == 1) goro::LockOSThread();
      role(dice);
      group.Done();
    };
    if (kind == 0) {
      threads_.emplace_back(run);
    } else {
      goro::Go(run);
    }
  }

  void Distract(Dice& dice) const {
    const int which = dice.Below(kDistractions.size());
    if (dice.Below(calm_) == 0 && (distractions_ >> which & 1) != 0) kDistractions[which](dice);
  }

  void Send(Dice& dice, int sender) {
    for (int value = sender * each_; value < (sender + 1) * each_; ++value) {
      Distract(dice);
      const Chan<int>& one = channels_[dice.Below(3)];
      const Chan<int>& other = channels_[dice.Below(3)];
      const int way = dice.Below(4);
      if (way == 0 && one.TrySend(value)) continue;
      if (way == 1 && Select(goro::Send(one, value), goro::Timeout(dice.Moment())) == 0) continue;
      if (way == 2) {
        Select(goro::Send(one, value), goro::Send(other, value));
      } else {
        one.Send(value);
      }
    }
  }

  void ReceiveFromOne(Dice& dice) {
    for (const int value : channels_[dice.Below(3)]) {
      ++received_[value];
      Distract(dice);
    }
  }

  void ReceiveFromAll(Dice& dice) {
    std::array<Chan<int>, 3> open = channels_;
    while (open[0] || open[1] || open[2]) {
      Distract(dice);
      std::optional<int> value;
      const auto select = [&](auto... more) {
        return Select(Recv(open[0], &value), Recv(open[1], &value), Recv(open[2], &value), more...);
      };
      int chosen = dice.Below(4) == 0 ? select(goro::Timeout(dice.Moment())) : 3;
      if (chosen == 3) chosen = select();
      if (value) {
        ++received_[*value];
      } else {
        open[chosen] = nullptr;
      }
    }
  }

  Dice dice_;
  const int crowd_ = std::array{1, 1, 3, 24}[dice_.Below(4)];
  const int senders_ = 1 + dice_.Below(crowd_);
  const int calm_ = std::array{1, 8, 300}[dice_.Below(3)];  // Steps for each distraction.
  const int each_ = calm_ * (1 + dice_.Below(20));
  const int distractions_ = dice_.Below(1 << kDistractions.size());  // A bit for each in use.
  const std::array<Chan<int>, 3> channels_{Chan<int>(), Chan<int>(dice_.Below(3)),
                                           Chan<int>(dice_.Below(100))};
  std::vector<std::atomic<int>> received_ = std::vector<std::atomic<int>>(senders_ * each_);
  std::vector<std::jthread> threads_;
};

}  // namespace

int main(int argc, char** argv) {
  const char* length = argc > 1 ? argv[1] : std::getenv("GORO_STRESS_SECONDS");  // NOLINT(*-unsafe)
  int seconds = 2;
  uint64_t seed = std::random_device()();
  if (argc > 3 || (length != nullptr && (!absl::SimpleAtoi(length, &seconds) || seconds < 0)) ||
      (argc > 2 && !absl::SimpleAtoi(argv[2], &seed))) {
    std::cerr << "usage: scheduler_stress [SECONDS [SEED]]\n";
    return 2;
  }
  std::cout << "seed " << seed << '\n' << std::flush;

  // The alarm wakes nobody: it only turns a hang into a failure.
  std::signal(SIGALRM, [](int) { Fail("it has hung"); });
  const goro::TimePoint end = goro::Now() + 1s * seconds;
  uint64_t rounds = 0;
  size_t values = 0;
  do {
    round_name = "the round of seed " + std::to_string(seed + rounds) + ": ";
    alarm(120);
    values += Round(seed + rounds++).Play();
  } while (goro::Now() < end);
  while (goro::NumGoroutine() > 0) goro::Sleep(1ms);

  const goro::Stats stats = goro::ReadStats();
  std::cout << rounds << " rounds, " << values << " values, " << stats.spawned << " goroutines, "
            << stats.steals << " steals, " << stats.handoffs << " hand-offs, " << stats.preemptions
            << " preemptions\n";
}
