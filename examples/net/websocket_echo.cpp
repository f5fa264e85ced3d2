// A WebSocket server that echoes each message: `websocket_echo [ADDRESS]`.
//
// This is Beast's synchronous interface, unchanged. Over an AsioStream its calls park a goroutine
// where they would block a thread.
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <goro/goro.hpp>
#include <goro/net/asio.hpp>

#include "serve.hpp"

namespace {

using namespace std::chrono_literals;
namespace beast = boost::beast;

void Echo(const goro::net::Conn& conn) {
  beast::websocket::stream<goro::net::AsioStream, /*deflateSupported=*/false> socket(conn);
  beast::error_code error;
  conn.SetDeadline(goro::Now() + 10s).IgnoreError();
  socket.accept(error);
  for (beast::flat_buffer message; !error; message.clear()) {
    conn.SetDeadline(goro::Now() + 10min).IgnoreError();
    socket.read(message, error);
    if (error) break;
    socket.text(socket.got_text());
    socket.write(message.data(), error);
  }
}

}  // namespace

int main(int argc, char** argv) { return Serve(argc > 1 ? argv[1] : "127.0.0.1:7002", Echo); }
