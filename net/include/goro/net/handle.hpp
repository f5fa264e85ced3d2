// What Conn, Listener and PacketConn have in common.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <utility>

#include "goro/detail/ref.hpp"
#include "goro/panic.hpp"

namespace goro::net {

// Shares one Impl among its copies, or is nil. Using a nil handle throws Panic.
template <class Self, class Impl>
class Handle {
 public:
  // A handle to a new T, made from `args`.
  template <std::derived_from<Impl> T, class... Args>
  static Self Make(Args&&... args) {
    Self self;
    self.impl_ = goro::detail::Ref<Impl>(new T(std::forward<Args>(args)...));
    return self;
  }

  // The object behind the handle if it is a T, or null.
  template <std::derived_from<Impl> T>
  [[nodiscard]] T* As() const {
    return dynamic_cast<T*>(impl_.get());
  }

  explicit operator bool() const { return static_cast<bool>(impl_); }
  friend bool operator==(const Self& a, const Self& b) { return a.impl_ == b.impl_; }

  [[nodiscard]] size_t Hash() const { return std::hash<const void*>()(impl_.get()); }
  template <class H>
  friend H AbslHashValue(H state, const Self& self) {
    return H::combine(std::move(state), self.Hash());
  }

 private:
  friend Self;
  Handle() = default;

  [[nodiscard]] Impl& impl() const {
    if (!impl_) [[unlikely]] {
      goro::detail::ThrowPanic("use of nil network connection");
    }
    return *impl_.get();
  }

  goro::detail::Ref<Impl> impl_;
};

}  // namespace goro::net
