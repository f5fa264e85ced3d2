// Goroutine-local variables.
#pragma once

#include <concepts>
#include <cstdint>

namespace goro {
namespace detail {

uint64_t NewLocalKey();
// The caller's value for `key`, or null.
void* FindLocal(uint64_t key);
void AddLocal(uint64_t key, void* value, void (*destroy)(void*));

}  // namespace detail

// What thread_local is to a thread: each goroutine, and each plain thread, has its own T. That is
// value-initialized on first use, and destroyed on its goroutine when that ends, latest first.
template <std::default_initializable T>
class Local {
 public:
  Local() = default;
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;
  ~Local() = default;

  T& operator*() const {
    void* value = detail::FindLocal(key_);
    if (value == nullptr) {
      value = new T();
      detail::AddLocal(key_, value, [](void* own) { delete static_cast<T*>(own); });
    }
    return *static_cast<T*>(value);
  }
  T* operator->() const { return &**this; }

 private:
  const uint64_t key_ = detail::NewLocalKey();
};

}  // namespace goro
