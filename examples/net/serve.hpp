// The accept loop that the network examples share.
#pragma once

#include <csignal>
#include <functional>
#include <goro/goro.hpp>
#include <goro/net.hpp>
#include <iostream>
#include <string_view>

// Gives each client of `address` a goroutine that runs `handle`, until SIGINT or SIGTERM. Returns
// the program's exit status. Those goroutines may outlive the call, so `handle` must own its state.
inline int Serve(std::string_view address, const std::function<void(goro::net::Conn)>& handle) {
  const absl::StatusOr<goro::net::Listener> listener = goro::net::Listen("tcp", address);
  if (!listener.ok()) {
    std::cerr << listener.status().message() << '\n';
    return 1;
  }
  const goro::CancelContext stop = goro::NotifyContext(goro::Background(), {SIGINT, SIGTERM});
  goro::AfterFunc(stop.ctx, [listener] { listener->Close().IgnoreError(); });
  std::cout << "listening on " << listener->Addr() << std::endl;

  return goro::Run([&] {
    while (true) {
      const absl::StatusOr<goro::net::Conn> conn = listener->Accept();
      if (conn.ok()) {
        goro::Go(handle, *conn);
      } else if (absl::IsCancelled(conn.status())) {
        return 0;
      } else {
        std::cerr << conn.status().message() << '\n';
        return 1;
      }
    }
  });
}
