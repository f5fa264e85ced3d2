// Streams a URL to standard output, in constant memory. Ctrl-C cancels it.
//
//   http_get URL
#include <csignal>
#include <goro/net/http.hpp>
#include <iostream>
#include <string>

namespace {

absl::Status Fetch(const goro::Context& ctx, const char* url) {
  const absl::StatusOr<goro::http::Response> response =
      goro::http::DefaultClient().Do({ctx, "GET", url});
  if (!response.ok()) return response.status();
  if (response->StatusCode() != goro::http::kStatusOK) {
    return absl::UnknownError("the server answered " + std::to_string(response->StatusCode()));
  }
  std::string buffer(size_t{64} << 10, '\0');
  while (true) {
    const absl::StatusOr<size_t> size = response->Body().Read(buffer);
    if (!size.ok() || *size == 0) return size.status();
    if (!std::cout.write(buffer.data(), static_cast<std::streamsize>(*size)).flush()) {
      return absl::UnknownError("cannot write to standard output");
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: http_get URL\n";
    return 2;
  }
  const absl::Status status = Fetch(goro::NotifyContext(goro::Background(), {SIGINT}).ctx, argv[1]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
