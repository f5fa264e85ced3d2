// The bridge to Boost.Asio.
#include "goro/net/asio.hpp"

#include <array>
#include <atomic>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <memory>

#include "net/support/connections.hpp"

namespace goro::test {
namespace {

using namespace std::chrono_literals;
namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using net::use_goroutine;

// An operation with the given signature that hands its handler to `start`.
template <class Signature>
auto Await(auto start) {
  return asio::async_initiate<const net::UseGoroutine&, Signature>(start, use_goroutine);
}

error_code Thrown(const std::function<void()>& call) {
  try {
    call();
  } catch (const boost::system::system_error& error) {
    return error.code();
  }
  return {};
}

GORO_SUITE(AsioTest);

TEST_P(AsioTest, AsiosAlgorithmsWorkOnAConn) {
  const Ends ends = TcpEnds();
  WaitGroup group;
  group.Go([&] {
    net::AsioStream stream(ends.server);
    std::string text;
    EXPECT_EQ(asio::read_until(stream, asio::dynamic_buffer(text), "\r\n"), 42);
    error_code error;
    asio::read(stream, asio::dynamic_buffer(text), error);
    EXPECT_EQ(error, asio::error::eof);
    EXPECT_EQ(text, std::string(40, 'x') + "\r\nrest");
  });
  net::AsioStream stream(ends.client);
  std::vector<asio::const_buffer> pieces(40, asio::buffer("x", 1));
  pieces.insert(pieces.end(), {asio::const_buffer(), asio::buffer("\r\nrest", 6)});
  EXPECT_EQ(asio::write(stream, pieces), 46);
  EXPECT_OK(ends.client.CloseWrite());
  group.Wait();
}

TEST_P(AsioTest, FailuresBecomeAsiosErrors) {
  const Ends ends = TcpEnds();
  net::AsioStream stream(ends.client);
  std::array<char, 1> byte{};
  const auto read = [&] { stream.read_some(asio::buffer(byte)); };
  EXPECT_EQ(stream.read_some(asio::mutable_buffer()), 0);
  EXPECT_OK(ends.client.SetDeadline(Now()));
  EXPECT_EQ(Thrown(read), asio::error::timed_out);
  EXPECT_OK(ends.client.SetDeadline({}));
  EXPECT_OK(ends.server.SetLinger(0));
  EXPECT_OK(ends.server.Close());
  EXPECT_EQ(Thrown(read), asio::error::connection_reset);
  EXPECT_OK(ends.client.Close());
  EXPECT_EQ(Thrown([&] { stream.write_some(asio::buffer(byte)); }), asio::error::operation_aborted);
}

TEST_P(AsioTest, AsiosSocketsParkTheirGoroutine) {
  tcp::acceptor acceptor(net::AsioExecutor(), {asio::ip::address_v4::loopback(), 0});
  const tcp::endpoint endpoint = acceptor.local_endpoint();
  const std::string data = Pattern(1'000'000);
  WaitGroup group;
  group.Go([&] {
    tcp::socket socket = acceptor.async_accept(use_goroutine);
    EXPECT_EQ(asio::async_write(socket, asio::buffer(data), use_goroutine), data.size());
  });
  WaitUntilOthersParked();
  tcp::socket socket(net::AsioExecutor());
  socket.async_connect(endpoint, use_goroutine);
  std::string received(data.size(), '\0');
  EXPECT_EQ(asio::async_read(socket, asio::buffer(received), use_goroutine), data.size());
  EXPECT_TRUE(received == data);

  const asio::mutable_buffer buffer = asio::buffer(received);
  EXPECT_EQ(Thrown([&] { socket.async_read_some(buffer, use_goroutine); }), asio::error::eof);
  socket.close();
  EXPECT_EQ(socket.async_read_some(buffer, asio::as_tuple(use_goroutine)),
            std::tuple(error_code(asio::error::bad_descriptor), 0));
  error_code error;
  EXPECT_EQ(socket.async_read_some(buffer, asio::redirect_error(use_goroutine, error)), 0);
  EXPECT_EQ(error, asio::error::bad_descriptor);
  group.Wait();
}

TEST_P(AsioTest, ACancelledTimerThrows) {
  asio::steady_timer timer(net::AsioExecutor(), 1ms);
  timer.async_wait(use_goroutine);
  timer.expires_after(24h);
  WaitGroup group;
  group.Go([&] {
    EXPECT_EQ(Thrown([&] { timer.async_wait(use_goroutine); }), asio::error::operation_aborted);
  });
  WaitUntilOthersParked();
  EXPECT_EQ(timer.cancel(), 1);
  group.Wait();
}

TEST_P(AsioTest, EachCompletionResumesOnceFromAnyThread) {
  asio::thread_pool pool(3);
  std::atomic<int> resumed = 0;
  WaitGroup group;
  for (int worker = 0; worker < 50; ++worker) {
    group.Go([&] {
      for (int i = 0; i < 100; ++i) {
        const int result = Await<void(int)>([&](auto handler) {
          if (i % 4 == 0) return handler(i);  // Before the goroutine has parked.
          asio::post(pool, [i, handler = std::move(handler)]() mutable { handler(i); });
        });
        EXPECT_EQ(result, i);
        ++resumed;
      }
    });
  }
  group.Wait();
  EXPECT_EQ(resumed, 5000);
}

TEST_P(AsioTest, ResultsOfEveryShapeArrive) {
  goro::Run([] {
    asio::post(net::AsioExecutor(), use_goroutine);
    using Box = std::unique_ptr<int>;
    EXPECT_EQ(*Await<void(error_code, Box)>([](auto h) { h({}, std::make_unique<int>(7)); }), 7);
    EXPECT_EQ(Await<void(const error_code&, int, char)>([](auto h) { h({}, 1, 'a'); }),
              std::tuple(1, 'a'));
    const auto fail = [](auto h) { h(std::make_exception_ptr(std::range_error(""))); };
    EXPECT_THROW(Await<void(std::exception_ptr)>(fail), std::range_error);
    EXPECT_THROW(Await<void()>([](auto) { throw std::range_error(""); }), std::range_error);
  });
}

TEST_P(AsioTest, ADroppedOperationDoesNotStrandItsGoroutine) {
  auto context = std::make_unique<asio::io_context>();
  WaitGroup group;
  group.Go([&] {
    EXPECT_EQ(Thrown([&] { asio::post(*context, use_goroutine); }), asio::error::operation_aborted);
  });
  WaitUntilOthersParked();
  context.reset();
  group.Wait();
}

}  // namespace
}  // namespace goro::test
