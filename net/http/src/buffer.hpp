// A queue of bytes in one block of memory.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace goro::http::detail {

// Unlike std::string it appends inline, offers its spare room to a read without filling it first,
// and drops bytes from its front in constant time.
class Buffer {
 public:
  [[nodiscard]] std::string_view view() const { return {data_.get() + begin_, size()}; }
  [[nodiscard]] size_t size() const { return end_ - begin_; }
  [[nodiscard]] bool empty() const { return begin_ == end_; }

  // Room for at least `size` more bytes. Commit says how many were put there.
  std::span<char> Room(size_t size) {
    if (capacity_ - end_ < size) [[unlikely]]
      MakeRoom(size);
    return {data_.get() + end_, capacity_ - end_};
  }
  void Commit(size_t size) { end_ += size; }

  template <class... Parts>
  [[gnu::always_inline]] void Append(const Parts&... parts) {
    const size_t size = (std::string_view(parts).size() + ...);
    char* out = Room(size).data();
    ((out = std::copy_n(std::string_view(parts).data(), std::string_view(parts).size(), out)), ...);
    Commit(size);
  }

  void AppendNumber(uint64_t number, int base = 10) {
    const std::span<char> room = Room(20);
    Commit(std::to_chars(room.data(), room.data() + room.size(), number, base).ptr - room.data());
  }

  void Consume(size_t size) {
    begin_ += size;
    if (empty()) Clear();
  }
  void Clear() { begin_ = end_ = 0; }

  // Clears it, and frees its memory if that is more than ordinary messages need.
  void Recycle() {
    if (capacity_ > (size_t{64} << 10)) [[unlikely]]
      *this = Buffer();
    Clear();
  }

 private:
  [[gnu::noinline]] void MakeRoom(size_t room) {
    const std::string_view held = view();
    if (held.size() + room <= capacity_) {
      std::ranges::copy(held, data_.get());
    } else {
      const size_t capacity = std::max({held.size() + room, 2 * capacity_, size_t{256}});
      auto data = std::make_unique_for_overwrite<char[]>(capacity);
      std::ranges::copy(held, data.get());
      data_ = std::move(data);
      capacity_ = capacity;
    }
    begin_ = 0;
    end_ = held.size();
  }

  std::unique_ptr<char[]> data_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t capacity_ = 0;
};

}  // namespace goro::http::detail
