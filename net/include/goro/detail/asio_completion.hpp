// Carries the results of one of Asio's operations to the goroutine that waits for them.
#pragma once

#include <boost/system/error_code.hpp>
#include <exception>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "goro/detail/biased_lock.hpp"
#include "goro/detail/thread.hpp"

namespace goro::detail {

void ThrowIfSet(const boost::system::error_code& error);
void ThrowIfSet(const std::exception_ptr& exception);
[[noreturn]] void ThrowOperationAborted();

// Happens once, on any thread. Its waiter may destroy it as soon as Wait returns.
class AsioEvent {
 public:
  void Set();
  void Wait();

 private:
  BiasedLock lock_;
  // Under lock_.
  Goroutine* waiter_ = nullptr;
  bool set_ = false;
};

template <class... Values>
auto UnpackResults(Values&&... values) {
  if constexpr (sizeof...(Values) == 1) {
    return (std::forward<Values>(values), ...);
  } else if constexpr (sizeof...(Values) > 1) {
    return std::tuple<std::decay_t<Values>...>(std::forward<Values>(values)...);
  }
}

template <class Error, class... Values>
  requires std::is_same_v<Error, boost::system::error_code> ||
           std::is_same_v<Error, std::exception_ptr>
auto UnpackOutcome(Error&& error, Values&&... values) {
  ThrowIfSet(error);
  return UnpackResults(std::forward<Values>(values)...);
}

template <class... Results>
class AsioCompletion {
 public:
  // Sets the event exactly once: when it is called, or else when it is destroyed.
  class Handler {
   public:
    explicit Handler(AsioCompletion& completion) : completion_(&completion) {}

    void operator()(Results... results) {
      completion_->results_.emplace(std::move(results)...);
      completion_.reset();
    }

   private:
    struct SetEvent {
      void operator()(AsioCompletion* completion) const { completion->event_.Set(); }
    };
    std::unique_ptr<AsioCompletion, SetEvent> completion_;
  };

  AsioCompletion() = default;
  AsioCompletion(const AsioCompletion&) = delete;
  AsioCompletion& operator=(const AsioCompletion&) = delete;
  // If starting the operation has thrown, its handler may still be about.
  ~AsioCompletion() { event_.Wait(); }

  auto Await() {
    event_.Wait();
    if (!results_) ThrowOperationAborted();
    return std::apply(
        [](auto&... results) {
          if constexpr (requires { UnpackOutcome(std::move(results)...); }) {
            return UnpackOutcome(std::move(results)...);
          } else {
            return UnpackResults(std::move(results)...);
          }
        },
        *results_);
  }

 private:
  AsioEvent event_;
  std::optional<std::tuple<Results...>> results_;  // Written before the event is set.
};

}  // namespace goro::detail
