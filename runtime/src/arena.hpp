// Memory for code that may not call malloc, since a stopped thread may hold its lock.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory_resource>

#include "system.hpp"

namespace goro::detail {

// Everything that it has given out returns to the kernel with it.
class Arena {
 public:
  std::pmr::memory_resource* resource() { return &buffer_; }

  // The top of a stack that is deep enough for unwinding and symbolizing.
  void* NewStack() { return static_cast<char*>(buffer_.allocate(kStackSize, 16)) + kStackSize; }

 private:
  static constexpr size_t kStackSize = size_t{1} << 20;

  class Pages : public std::pmr::memory_resource {
    void* do_allocate(size_t size, size_t /*alignment*/) override {
      return MapMemory(size, "a goroutine dump");
    }
    void do_deallocate(void* memory, size_t size, size_t /*alignment*/) override {
      munmap(memory, size);
    }
    [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
      return this == &other;
    }
  };

  Pages pages_;
  std::pmr::monotonic_buffer_resource buffer_{&pages_};
};

}  // namespace goro::detail
