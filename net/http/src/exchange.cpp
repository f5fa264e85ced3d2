// From a request's first byte to its response's last.
#include "exchange.hpp"

#include <array>
#include <exception>
#include <utility>

#include "absl/base/config.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "goro/net/http/status.hpp"
#include "text.hpp"

namespace goro::http::detail {
namespace {

// Under a sanitizer nothing is cached. ASan then catches a use of a request after its handler, and
// TSan, to which each goroutine is a thread, sees neither a race on the cache nor an order from it.
#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr bool kCaches = false;
#else
constexpr bool kCaches = true;
#endif

// A thread's spare Exchanges. The two functions never park, and are never inlined into one that
// does. It has no destructor, since a thread that is running exit() may still run goroutines.
struct Cache {
  std::array<Exchange*, 32> spares;
  size_t count;
};
constinit thread_local Cache cache{};

[[gnu::noinline]] std::unique_ptr<Exchange> Borrow() {
  if (!kCaches || cache.count == 0) return std::make_unique<Exchange>();
  return std::unique_ptr<Exchange>(std::exchange(cache.spares[--cache.count], nullptr));
}

[[gnu::noinline]] void GiveBack(std::unique_ptr<Exchange> exchange) {
  if (!kCaches) return;
  thread_local const absl::Cleanup at_thread_exit = [] {
    while (cache.count > 0) Borrow();
  };
  if (cache.count < cache.spares.size()) cache.spares[cache.count++] = exchange.release();
}

[[gnu::cold]] void LogException(const Connection& connection, std::string_view what) {
  connection.server.Log(connection.conn, "the handler threw " + Quote(what));
}

}  // namespace

Exchange::Outcome Exchange::ServeAvailable(Connection& connection, bool first) {
  std::unique_ptr<Exchange> exchange = Borrow();
  Outcome outcome = exchange->ServeBatch(connection, first);
  if (!exchange->sender_.FlushHeld().ok()) outcome = Outcome::kClose;
  exchange->requests_.Detach();
  exchange->response_.Detach();
  GiveBack(std::move(exchange));
  return outcome;
}

Exchange::Outcome Exchange::ServeBatch(Connection& connection, bool first) {
  using Phase = ServerState::Phase;
  sender_.Attach(connection);
  if (!requests_.Attach(connection).ok()) return Outcome::kClose;
  if (connection.ticket->phase.exchange(Phase::kActive) == Phase::kClosed) return Outcome::kClose;
  // A stray line end after the last request is not the start of another.
  if (!first && !requests_.HasMore()) return Outcome::kStray;
  while (true) {
    const Outcome outcome = ServeRequest(connection, std::exchange(first, false));
    requests_.Forget();
    if (outcome != Outcome::kIdle || !requests_.HasMore()) return outcome;
  }
}

Exchange::Outcome Exchange::ServeRequest(Connection& connection, bool first) {
  if (const absl::Status status = requests_.Next(first); !status.ok()) {
    return Reject(connection, status);
  }
  const MessageReader& reader = requests_.reader();
  const Head& head = reader.head();
  const Request& request = requests_.request();
  if (head.has_expect && !HasToken(request.Header().Get("Expect"), "100-continue")) {
    return Reject(connection, kStatusExpectationFailed, "unknown expectation");
  }
  response_.Begin(connection, {.http10 = head.http10,
                               .head_request = std::string_view(request.Method()) == "HEAD",
                               .keep_alive = head.keep_alive});
  // "OPTIONS *" asks about the server, and an empty reply answers it.
  const bool returned = std::string_view(request.URL()) == "*" || CallHandler(connection);
  const bool body_read = requests_.Finish(returned);
  if (connection.hijacked) return Outcome::kClose;
  if (!returned) {
    // Only a reset tells an HTTP/1.0 client that a streamed body is incomplete.
    if (head.http10 && response_.committed()) connection.conn.SetLinger(0).IgnoreError();
    return Outcome::kClose;
  }
  if (!body_read) {
    if (absl::IsInvalidArgument(reader.body_error()) && !response_.committed() &&
        response_.StatusCode() < kStatusBadRequest) {
      return Reject(connection, reader.body_error());
    }
    response_.CloseAfter();
  }
  const bool more = body_read && requests_.HasMore();
  if (response_.Finish(more)) return Outcome::kIdle;
  return !head.keep_alive && body_read && !more ? Outcome::kClose : Outcome::kLinger;
}

// Returns false if it threw.
bool Exchange::CallHandler(Connection& connection) {
  try {
    connection.server.handler()(response_, requests_.request());
    return true;
  } catch (const AbortHandler&) {
    return false;
  } catch (const std::exception& exception) {
    LogException(connection, exception.what());
  } catch (...) {
    LogException(connection, "something that is not a std::exception");
  }
  return false;
}

[[gnu::cold]] Exchange::Outcome Exchange::Reject(Connection& connection, const absl::Status& why) {
  const std::string_view message = Std(why.message());
  switch (why.code()) {
    case absl::StatusCode::kInvalidArgument:
      return Reject(connection, kStatusBadRequest, message);
    case absl::StatusCode::kResourceExhausted:
      return Reject(connection, kStatusRequestHeaderFieldsTooLarge, message);
    case absl::StatusCode::kUnimplemented:
      return Reject(connection, kStatusNotImplemented, message);
    case absl::StatusCode::kFailedPrecondition:
      return Reject(connection, kStatusHTTPVersionNotSupported, message);
    default:
      return Outcome::kClose;  // The client has gone, or gone quiet.
  }
}

[[gnu::cold]] Exchange::Outcome Exchange::Reject(Connection& connection, int code,
                                                 std::string_view why) {
  response_.Begin(connection, {});
  Error(response_, absl::StrCat(code, " ", Absl(StatusText(code)), ": ", Absl(why)), code);
  response_.Finish(false);
  return Outcome::kLinger;
}

}  // namespace goro::http::detail
