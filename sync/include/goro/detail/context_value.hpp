// The values that a context carries: an immutable list, newest first, whose tails are shared.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "goro/detail/ref.hpp"

namespace goro::detail {

// A key is known by a number and not by its address, which a key of another type could reuse.
class KeyIdentity {
 public:
  // Zero, which no value has, until the first Assign.
  [[nodiscard]] uint64_t Peek() const { return number_.load(std::memory_order_relaxed); }
  uint64_t Assign() const;

 private:
  mutable std::atomic<uint64_t> number_{0};
};

class ValueNode : public RefCounted {
 public:
  // The first node of `list` that has `key`, or null.
  static const ValueNode* Find(const ValueNode* list, uint64_t key) {
    while (list != nullptr && list->key_ != key) list = list->rest_;
    return list;
  }

 protected:
  // Takes no count of `rest` until Link, so that a derived constructor may throw.
  explicit ValueNode(uint64_t key) : key_(key) {}
  void Link(ValueNode* rest) {
    if (rest != nullptr) rest->Retain();
    rest_ = rest;
  }

 private:
  void Destroy() noexcept final;

  const uint64_t key_;
  ValueNode* rest_ = nullptr;  // Owns a count.
};

template <class T>
struct TypedValue final : ValueNode {
  TypedValue(ValueNode* rest, uint64_t key, T&& given) : ValueNode(key), value(std::move(given)) {
    Link(rest);
  }

  const T value;
};

}  // namespace goro::detail
