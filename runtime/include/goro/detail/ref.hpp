// The shared ownership under every handle.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "goro/detail/sanitizers.hpp"

namespace goro::detail {

// A count of owners, which starts at one.
class RefCounted {
 public:
  RefCounted(const RefCounted&) = delete;
  RefCounted& operator=(const RefCounted&) = delete;

  void Retain() { owners_.fetch_add(1, std::memory_order_relaxed); }

  // The last release calls Destroy, and so must be outside the runtime. A sole owner has nobody to
  // race with, and saves the locked instruction: never Retain through a pointer that owns nothing.
  void Release() {
    if (Disown()) Destroy();
  }

 protected:
  RefCounted() = default;
  virtual ~RefCounted() = default;
  // Overrides in headers are noinline too. GCC 16 inlines them behind a guess at the type, and then
  // warns that the object is too small for it.
  [[gnu::noinline]] virtual void Destroy() noexcept { delete this; }

  // Release, but it leaves the destroying to the caller: returns true if that was the last count.
  [[nodiscard]] bool Disown() {
    // Only the last owner acquires, or dropping a handle would hide races between its holders.
    if constexpr (kThreadSanitizer) {
      return owners_.fetch_sub(1, std::memory_order_release) == 1 &&
             owners_.load(std::memory_order_acquire) == 0;
    }
    return owners_.load(std::memory_order_acquire) == 1 ||
           owners_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }

 private:
  std::atomic<uint32_t> owners_{1};
};

// Owns one count of a RefCounted, or is null. It has no move: a moved-from handle stays as it was.
template <class T>
class Ref {
 public:
  constexpr Ref() = default;
  // Takes over a count that the caller owns.
  explicit Ref(T* object) : object_(object) {}
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_ != nullptr) object_->Retain();
  }
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->Release();
  }

  // A new count of `object`, which somebody owns, or is null.
  static Ref Share(T* object) {
    if (object != nullptr) object->Retain();
    return Ref(object);
  }

  [[nodiscard]] T* get() const { return object_; }
  T* operator->() const { return object_; }
  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const Ref&, const Ref&) = default;

 private:
  T* object_ = nullptr;
};

}  // namespace goro::detail
