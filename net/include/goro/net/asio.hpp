// The bridge to Boost.Asio, in both directions: a Conn as one of Asio's streams, and Asio's
// asynchronous operations as calls that park.
#pragma once

#include <array>
#include <boost/asio/async_result.hpp>
#include <boost/asio/buffer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/beast/core/role.hpp>
#include <boost/system/error_code.hpp>
#include <cstddef>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "goro/detail/asio_completion.hpp"
#include "goro/net/conn.hpp"

namespace goro::net {

// An executor for any of Asio's I/O objects. One plain thread, started by the first call, runs its
// handlers one at a time, so a handler that waits holds up the rest. An exception that leaves a
// handler is fatal. No deadlock is reported while one of its operations is outstanding.
boost::asio::io_context::executor_type AsioExecutor();

// A completion token. `socket.async_read_some(buffer, use_goroutine)` starts the operation, parks
// until it completes, and returns its results: nothing, the one value, or a tuple. A first result
// that is an error_code or an exception_ptr is thrown if it is set, and otherwise left out; wrap
// the token in asio::as_tuple or asio::redirect_error to receive it instead.
//
// It works with any executor and on plain threads. If the operation is dropped, as when its
// io_context is destroyed, the call throws system_error with operation_aborted.
struct UseGoroutine {};
inline constexpr UseGoroutine use_goroutine;

// A Conn as a SyncReadStream and SyncWriteStream, for asio::read_until, Beast's HTTP and WebSocket,
// and the like. Its calls park. The end of the stream is error::eof, a deadline is
// error::timed_out, and a closed Conn is error::operation_aborted.
class AsioStream {
 public:
  using executor_type = boost::asio::io_context::executor_type;
  using lowest_layer_type = AsioStream;

  explicit AsioStream(const Conn& conn) : conn_(conn) {}

  [[nodiscard]] const Conn& conn() const { return conn_; }
  executor_type get_executor() { return AsioExecutor(); }
  AsioStream& lowest_layer() { return *this; }

  template <class Buffers>
    requires boost::asio::is_mutable_buffer_sequence<Buffers>::value
  size_t read_some(const Buffers& buffers, boost::system::error_code& error) {
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto next = boost::asio::buffer_sequence_begin(buffers); next != end; ++next) {
      const boost::asio::mutable_buffer buffer = *next;
      if (buffer.size() > 0) return Read({static_cast<char*>(buffer.data()), buffer.size()}, error);
    }
    error.clear();
    return 0;
  }

  template <class Buffers>
    requires boost::asio::is_const_buffer_sequence<Buffers>::value
  size_t write_some(const Buffers& buffers, boost::system::error_code& error) {
    std::array<std::string_view, kMaxPieces> pieces;
    size_t count = 0;
    const auto end = boost::asio::buffer_sequence_end(buffers);
    auto next = boost::asio::buffer_sequence_begin(buffers);
    for (; next != end && count < kMaxPieces; ++next) {
      const boost::asio::const_buffer buffer = *next;
      if (buffer.size() == 0) continue;
      pieces[count++] = {static_cast<const char*>(buffer.data()), buffer.size()};
    }
    return Write(std::span(pieces).first(count), error);
  }

  // These two throw system_error.
  template <class Buffers>
  size_t read_some(const Buffers& buffers) {
    boost::system::error_code error;
    const size_t count = read_some(buffers, error);
    detail::ThrowIfSet(error);
    return count;
  }
  template <class Buffers>
  size_t write_some(const Buffers& buffers) {
    boost::system::error_code error;
    const size_t count = write_some(buffers, error);
    detail::ThrowIfSet(error);
    return count;
  }

 private:
  static constexpr size_t kMaxPieces = 16;

  size_t Read(std::span<char> buffer, boost::system::error_code& error);
  size_t Write(std::span<const std::string_view> pieces, boost::system::error_code& error);

  Conn conn_;
};

// How Beast ends a WebSocket: the server closes first, and each side waits briefly for the other.
void teardown(boost::beast::role_type role, AsioStream& stream, boost::system::error_code& error);
void beast_close_socket(AsioStream& stream);

}  // namespace goro::net

template <class Return, class... Results>
class boost::asio::async_result<goro::net::UseGoroutine, Return(Results...)> {
  using Completion = goro::detail::AsioCompletion<std::decay_t<Results>...>;

 public:
  using return_type = decltype(std::declval<Completion>().Await());

  template <class Initiation, class... Args>
  static return_type initiate(Initiation&& initiation, goro::net::UseGoroutine /*token*/,
                              Args&&... args) {
    Completion completion;
    std::forward<Initiation>(initiation)(typename Completion::Handler(completion),
                                         std::forward<Args>(args)...);
    return completion.Await();
  }
};
