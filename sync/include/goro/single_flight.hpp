// Sharing one call among all who want its result at the same time.
#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "goro/chan.hpp"
#include "goro/go.hpp"
#include "goro/mutex.hpp"
#include "goro/wait_group.hpp"

namespace goro {

// Runs at most one call at a time for each key. Whoever asks for that key meanwhile gets a copy of
// that call's value; nothing is kept afterwards. For a call that can fail, let Value be an
// absl::StatusOr. It may be destroyed while calls that DoChan started are running.
template <class Key, std::copy_constructible Value, class Hash = std::hash<Key>>
class SingleFlight {
 public:
  struct Result {
    Value value;
    bool shared;  // Whether more than one caller got it.
  };

  SingleFlight() = default;
  SingleFlight(const SingleFlight&) = delete;
  SingleFlight& operator=(const SingleFlight&) = delete;
  ~SingleFlight() = default;

  // Calls `f`, or parks until the call in flight for `key` has ended. If the call throws, so does
  // every Do that shares it.
  template <std::invocable F>
    requires std::convertible_to<std::invoke_result_t<F>, Value>
  Result Do(const Key& key, F&& f) {
    const auto [flight, first] = Join(key, nullptr);
    if (first) flight->Run(std::forward<F>(f));
    flight->landed.Wait();
    return flight->Outcome();
  }

  // As Do, but `f` runs as a goroutine and the result comes on a channel, which need not be read.
  // A channel cannot carry an exception, so one that leaves a call shared with DoChan is fatal.
  template <Spawnable F>
    requires std::convertible_to<std::invoke_result_t<std::decay_t<F>>, Value>
  [[nodiscard]] RecvChan<Result> DoChan(const Key& key, F&& f,
                                        detail::Where where = detail::Where::current()) {
    Chan<Result> listener(1);
    std::decay_t<F> copy(std::forward<F>(f));  // First, so that its failure strands nobody.
    auto joined = Join(key, listener);
    if (joined.second) {
      Go([flight = std::move(joined.first),
          call = std::move(copy)]() mutable { flight->Run(std::move(call)); },
         where);
    }
    return listener;
  }

  // Makes the next caller for `key` start a call of its own, even if one is in flight.
  void Forget(const Key& key) {
    const Locked locked(*table_);
    table_->flights.erase(key);
  }

 private:
  struct Flight;

  struct Table {
    Mutex mutex;
    std::unordered_map<Key, std::weak_ptr<Flight>, Hash> flights;  // Under mutex.
  };

  // Spares every user of goro.hpp the cost of <mutex>.
  struct Locked {
    explicit Locked(Table& table) ABSL_NO_THREAD_SAFETY_ANALYSIS : mutex(table.mutex) {
      mutex.Lock();
    }
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;
    ~Locked() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex.Unlock(); }

    Mutex& mutex;
  };

  struct Flight {
    Flight(std::shared_ptr<Table> home, Key own_key)
        : table(std::move(home)), key(std::move(own_key)) {
      landed.Add(1);
    }

    template <class F>
    void Run(F&& f) {
      try {
        value.emplace(std::forward<F>(f)());
      } catch (...) {
        exception = std::current_exception();
      }
      {
        const Locked locked(*table);
        const auto entry = table->flights.find(key);
        if (entry != table->flights.end() && entry->second.lock().get() == this) {
          table->flights.erase(entry);
        }
      }
      landed.Done();
      if (exception && !listeners.empty()) {
        Go([thrown = exception] { std::rethrow_exception(thrown); });
        return;
      }
      for (const Chan<Result>& listener : listeners) listener.Send(Outcome());
    }

    [[nodiscard]] Result Outcome() const {
      if (!value) std::rethrow_exception(exception);
      return Result{*value, shared};
    }

    const std::shared_ptr<Table> table;
    const Key key;
    WaitGroup landed;
    // Written under the table's mutex while the flight is in the table.
    bool shared = false;
    std::vector<Chan<Result>> listeners;
    // Written by Run before it has landed.
    std::optional<Value> value;
    std::exception_ptr exception;
  };

  // The flight for `key`, and whether the caller is to run it. `listener` may be nil.
  std::pair<std::shared_ptr<Flight>, bool> Join(const Key& key, const Chan<Result>& listener) {
    const Locked locked(*table_);
    std::weak_ptr<Flight>& entry = table_->flights[key];
    std::shared_ptr<Flight> flight = entry.lock();
    const bool first = flight == nullptr;
    if (first) entry = flight = std::make_shared<Flight>(table_, key);
    if (listener) flight->listeners.push_back(listener);
    flight->shared = !first;
    return {std::move(flight), first};
  }

  const std::shared_ptr<Table> table_ = std::make_shared<Table>();
};

}  // namespace goro
