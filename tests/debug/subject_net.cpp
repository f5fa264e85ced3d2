// The scenarios that use the poller or Asio.
#include <unistd.h>

#include <boost/asio/steady_timer.hpp>

#include "goro/goro.hpp"
#include "goro/net.hpp"
#include "goro/net/asio.hpp"
#include "subject.hpp"

namespace {

void ReadInput() {
  goro::Run([] {
    std::array<char, 1> byte{};
    goro::net::FromFd(dup(STDIN_FILENO)).value().Read(byte).IgnoreError();
  });
}

void AwaitAsioHandler(std::chrono::milliseconds delay) {
  boost::asio::steady_timer timer(goro::net::AsioExecutor(), delay);
  const goro::Chan<> done(1);
  timer.async_wait([done](boost::system::error_code /*error*/) { done.Send(); });
  (void)done.Recv();
}

}  // namespace

Scenarios NetScenarios() {
  return {
      {"lull_io", ReadInput},
      {"lull_asio", [] { AwaitAsioHandler(kLull); }},
      {"stuck_after_io",
       [] {
         const auto listener = goro::net::Listen("tcp", "127.0.0.1:0").value();
         ReadInput();
         (void)goro::Chan<>().Recv();
       }},
      {"stuck_after_asio",
       [] {
         AwaitAsioHandler(kLull / 100);
         (void)goro::Chan<>().Recv();
       }},
  };
}
