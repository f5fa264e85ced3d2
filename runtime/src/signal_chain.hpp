// A signal handler of ours that passes on the signals that are not.
#pragma once

#include <csignal>

namespace goro::detail {

class SignalChain {
 public:
  using Handler = void (*)(int, siginfo_t*, void*);

  // `handler` runs on the thread's signal stack, with other signals blocked.
  void Install(int signal, Handler handler) {
    struct sigaction action{};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&action.sa_mask);
    sigaction(signal, &action, &previous_);
  }

  // Calls the handler that was there before. Returns false if there was none.
  bool Forward(int signal, siginfo_t* info, void* context) const {
    if (previous_.sa_handler == SIG_DFL || previous_.sa_handler == SIG_IGN) return false;
    // It gets the mask and the one-shot behaviour that it asked for.
    sigset_t mask = static_cast<ucontext_t*>(context)->uc_sigmask;
    sigorset(&mask, &mask, &previous_.sa_mask);
    if ((previous_.sa_flags & SA_NODEFER) == 0) sigaddset(&mask, signal);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    if ((previous_.sa_flags & SA_RESETHAND) != 0) std::signal(signal, SIG_DFL);
    if ((previous_.sa_flags & SA_SIGINFO) != 0) {
      previous_.sa_sigaction(signal, info, context);
    } else {
      previous_.sa_handler(signal);
    }
    return true;
  }

 private:
  struct sigaction previous_{};
};

}  // namespace goro::detail
