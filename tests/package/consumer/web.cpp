// Serves one HTTP request to itself, and calls into the TLS library.
#include <goro/goro.hpp>
#include <goro/net/http.hpp>
#include <goro/net/tls.hpp>

namespace http = goro::http;

int main() {
  if (goro::tls::Listen("tcp", "127.0.0.1:0", {.cert_file = "missing.pem"}).ok()) return 1;

  const goro::net::Listener listener = goro::net::Listen("tcp", "127.0.0.1:0").value();
  http::Server server([](http::ResponseWriter& w, http::Request&) { (void)w.Write("hello"); });
  goro::WaitGroup serving;
  serving.Go([&] { (void)server.Serve(listener); });

  http::Response response = http::Get("http://" + listener.Addr().String() + "/").value();
  const bool answered = response.Body().ReadAll().value() == "hello";
  const bool stopped = server.Shutdown(goro::Background()).ok();
  serving.Wait();
  return answered && stopped ? 0 : 1;
}
