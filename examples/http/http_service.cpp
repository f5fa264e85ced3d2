// An HTTP service that, on SIGTERM or Ctrl-C, finishes the requests that it has begun and exits.
//
//   http_service [ADDRESS]
//   curl -X PUT -d 'buy milk' localhost:8080/notes/today
//   curl localhost:8080/notes/today
//   curl localhost:8080/countdown/5
#include <charconv>
#include <csignal>
#include <functional>
#include <goro/net/http.hpp>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <string>

namespace {

namespace http = goro::http;
using std::chrono_literals::operator""s;

class Notes {
 public:
  void Put(http::ResponseWriter& w, http::Request& r) {
    absl::StatusOr<std::string> text = r.Body().ReadAll(kLongestNote);
    if (!text.ok()) {
      const bool too_long = absl::IsResourceExhausted(text.status());
      return http::Error(w, text.status().message(),
                         too_long ? http::kStatusRequestEntityTooLarge : http::kStatusBadRequest);
    }
    w.WriteHeader(Store(r.PathValue("name"), *std::move(text)));
  }

  void Get(http::ResponseWriter& w, http::Request& r) {
    const std::optional<std::string> text = Load(r.PathValue("name"));
    if (!text) return http::NotFound(w, r);
    w.Header().Set("Content-Type", "text/plain; charset=utf-8");
    w.Write(*text);  // Outside the lock, since a slow client makes it park.
  }

 private:
  static constexpr size_t kLongestNote = size_t{64} << 10;

  int Store(const std::string& name, std::string text) {
    const std::scoped_lock lock(mutex_);
    const bool created = notes_.insert_or_assign(name, std::move(text)).second;
    return created ? http::kStatusCreated : http::kStatusNoContent;
  }

  std::optional<std::string> Load(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const auto found = notes_.find(name);
    return found != notes_.end() ? std::optional(found->second) : std::nullopt;
  }

  goro::Mutex mutex_;
  std::map<std::string, std::string> notes_;  // Guarded by `mutex_`.
};

// Streams a line a second, and stops if the client leaves.
void Countdown(http::ResponseWriter& w, http::Request& r) {
  const std::string& text = r.PathValue("seconds");
  unsigned seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc() || end != text.data() + text.size()) {
    return http::Error(w, "expected a number of seconds", http::kStatusBadRequest);
  }
  for (; seconds > 0; --seconds) {
    w.Write(std::to_string(seconds) + "\n");
    w.Flush();
    if (goro::Select(goro::Recv(r.Context().Done()), goro::Timeout(1s)) == 0) return;
  }
  w.Write("liftoff\n");
}

}  // namespace

int main(int argc, char** argv) {
  const goro::CancelContext signalled = goro::NotifyContext(goro::Background(), {SIGINT, SIGTERM});
  const absl::StatusOr<goro::net::Listener> listener =
      goro::net::Listen("tcp", argc > 1 ? argv[1] : "localhost:8080");
  if (!listener.ok()) {
    std::cerr << listener.status().message() << '\n';
    return 1;
  }
  std::cout << "listening on " << listener->Addr() << std::endl;

  Notes notes;
  http::ServeMux mux;
  mux.HandleFunc("PUT /notes/{name}", std::bind_front(&Notes::Put, &notes));
  mux.HandleFunc("GET /notes/{name}", std::bind_front(&Notes::Get, &notes));
  mux.HandleFunc("GET /countdown/{seconds}", Countdown);
  mux.HandleFunc("GET /metrics", http::ServeMetrics);

  const http::Server server(mux);
  goro::ErrGroup serving(signalled.ctx);
  serving.Go([&] { return server.Serve(*listener); });
  serving.Context().Done().Recv();
  signalled.cancel();  // A second signal ends the process at once.

  std::cout << "shutting down" << std::endl;
  if (!server.Shutdown(goro::WithTimeout(goro::Background(), 10s).ctx).ok()) {
    std::cerr << "cutting off the requests that are still running\n";
    server.Close();
  }
  const absl::Status status = serving.Wait();
  if (absl::IsCancelled(status)) return 0;
  std::cerr << status.message() << '\n';
  return 1;
}
