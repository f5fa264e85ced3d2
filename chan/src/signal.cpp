// Relays signals to channels.
//
// The handler only marks its signal as pending and posts a semaphore. A plain thread does the
// sending. It exists only while some channel is registered, since a deadlock cannot be reported
// while a thread is blocked outside goro.
#include "goro/signal.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <csignal>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "goro/detail/park.hpp"
#include "goro/errno.hpp"
#include "goro/panic.hpp"

namespace goro {
namespace {

using SignalSet = std::bitset<NSIG>;

// What the handler shares. Every access is sequentially consistent: StopNotify clears `caught` and
// then reads `handlers`, while a handler raises `handlers` and then reads `caught`.
struct Mailbox {
  std::array<std::atomic<bool>, NSIG> caught{};
  std::array<std::atomic<bool>, NSIG> pending{};
  std::atomic<int> handlers{0};  // Running now.
  sem_t news{};
};
constinit Mailbox mailbox;

void OnSignal(int signal) {
  const int saved_errno = errno;
  ++mailbox.handlers;
  struct sigaction current{};
  const bool caught = mailbox.caught[signal] ||
                      (sigaction(signal, nullptr, &current) == 0 && current.sa_handler == OnSignal);
  if (caught) {
    mailbox.pending[signal] = true;
    sem_post(&mailbox.news);
  }
  --mailbox.handlers;
  // The kernel chose this handler just before the old disposition came back. Let that have it.
  if (!caught) kill(getpid(), signal);
  errno = saved_errno;
}

// Why `signal` cannot be relayed, or null.
const char* Objection(int signal) {
  switch (signal) {
    case SIGURG:
      return "the scheduler uses SIGURG";
    case SIGSEGV:
    case SIGBUS:
    case SIGFPE:
    case SIGILL:
      return "it reports a fault";
    default:
      // libc refuses numbers that are out of range, or that it keeps for itself.
      struct sigaction current{};
      return sigaction(signal, nullptr, &current) == 0 ? nullptr : "there is no such signal";
  }
}

SignalSet Validate(const std::vector<int>& signals) {
  SignalSet set;
  for (const int signal : signals) {
    if (const char* objection = Objection(signal)) {
      throw Panic("os/signal: cannot relay signal " + std::to_string(signal) + ": " + objection);
    }
    set.set(signal);
  }
  if (signals.empty()) {
    for (int signal = 1; signal < NSIG; ++signal) set[signal] = Objection(signal) == nullptr;
  }
  return set.reset(SIGKILL).reset(SIGSTOP);
}

class Relay {
 public:
  // Never destroyed: its thread may outlive main.
  static Relay& Instance() {
    static Relay& relay = *new Relay();
    return relay;
  }

  void Add(const SendChan<int>& channel, const SignalSet& signals) {
    const Turn turn(token_);
    if (!waker_) {
      std::thread([this] { Serve(); }).detach();
      waker_.emplace();
    }
    Deliver();  // What came earlier is not for this channel.
    auto found = Find(channel);
    if (found == listeners_.end()) found = listeners_.insert(found, {channel, {}});
    found->signals |= signals;
    Catch(caught_ | signals);
    sem_post(&mailbox.news);
  }

  void Remove(const SendChan<int>& channel) {
    const Turn turn(token_);
    const auto found = Find(channel);
    if (found == listeners_.end()) return;
    SignalSet remaining;
    for (const Listener& listener : listeners_) {
      if (&listener != &*found) remaining |= listener.signals;
    }
    Catch(remaining);
    while (mailbox.handlers != 0) std::this_thread::yield();
    Deliver();
    listeners_.erase(found);
    sem_post(&mailbox.news);
  }

 private:
  struct Listener {
    SendChan<int> channel;
    SignalSet signals;
  };

  // A goroutine may change threads at any channel operation, which rules out std::mutex.
  struct Turn {
    explicit Turn(const Chan<>& held) : token(held) { token.Send(); }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() { (void)token.Recv(); }

    const Chan<>& token;
  };

  Relay() { sem_init(&mailbox.news, /*pshared=*/0, /*value=*/0); }

  std::vector<Listener>::iterator Find(const SendChan<int>& channel) {
    return std::find_if(listeners_.begin(), listeners_.end(),
                        [&](const Listener& listener) { return listener.channel == channel; });
  }

  // Makes `wanted` the set that has our handler.
  void Catch(const SignalSet& wanted) {
    struct sigaction ours{};
    ours.sa_handler = OnSignal;
    ours.sa_flags = SA_RESTART | SA_ONSTACK;
    sigfillset(&ours.sa_mask);  // A preemption must not suspend a handler that Remove waits for.
    for (int signal = 1; signal < NSIG; ++signal) {
      if (wanted[signal] == caught_[signal]) continue;
      if (wanted[signal]) {
        mailbox.caught[signal] = true;
        sigaction(signal, &ours, &previous_[signal]);
      } else {
        sigaction(signal, &previous_[signal], nullptr);
        mailbox.caught[signal] = false;
      }
    }
    caught_ = wanted;
  }

  void Deliver() {
    for (int signal = 1; signal < NSIG; ++signal) {
      if (!mailbox.pending[signal] || !mailbox.pending[signal].exchange(false)) continue;
      for (const Listener& listener : listeners_) {
        try {
          if (listener.signals[signal]) (void)listener.channel.TrySend(int{signal});
        } catch (const Panic&) {
          detail::Fatal("os/signal: send on closed channel; call StopNotify before Close");
        }
      }
    }
  }

  void Serve() {
    // ThreadSanitizer may lose a signal that comes while it prepares a thread's first wait.
    AcceptOnly({});
    while (true) {
      sem_wait(&mailbox.news);  // After EINTR, looking again does no harm.
      const Turn turn(token_);
      Deliver();
      if (listeners_.empty()) return waker_.reset();
      AcceptOnly(caught_);
    }
  }

  // So that a caught signal arrives even if every other thread blocks it, and no other comes here.
  static void AcceptOnly(const SignalSet& signals) {
    sigset_t blocked;
    sigfillset(&blocked);
    for (int signal = 1; signal < NSIG; ++signal) {
      if (signals[signal]) sigdelset(&blocked, signal);
    }
    pthread_sigmask(SIG_SETMASK, &blocked, nullptr);
  }

  const Chan<> token_{1};  // Full while somebody has the turn, which guards the rest.
  std::vector<Listener> listeners_;
  SignalSet caught_;
  std::array<struct sigaction, NSIG> previous_{};
  std::optional<detail::OutsideWaker> waker_;  // Set while the thread serves.
};

}  // namespace

void Notify(const SendChan<int>& channel, const std::vector<int>& signals) {
  if (!channel) detail::ThrowPanic("os/signal: Notify using nil channel");
  Relay::Instance().Add(channel, Validate(signals));
}

void StopNotify(const SendChan<int>& channel) { Relay::Instance().Remove(channel); }

}  // namespace goro
