// Everything that serving a request needs, lent to a connection only while it has one.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "request_stream.hpp"
#include "response_stream.hpp"
#include "sender.hpp"
#include "server_state.hpp"

namespace goro::http::detail {

class Exchange {
 public:
  enum class Outcome : uint8_t {
    kIdle,    // Wait for another request.
    kStray,   // The same, with the deadline as it is: only a blank line came.
    kClose,   // Close the connection, unless it was hijacked.
    kLinger,  // The same, but the client may still be sending.
  };

  // Serves requests for as long as the next one has begun to arrive. `first` is for a connection's
  // first call. It borrows an Exchange from the thread's cache, so that an idle connection holds no
  // buffer and a busy server allocates none.
  static Outcome ServeAvailable(Connection& connection, bool first);

 private:
  Outcome ServeBatch(Connection& connection, bool first);
  Outcome ServeRequest(Connection& connection, bool first);
  bool CallHandler(Connection& connection);
  Outcome Reject(Connection& connection, const absl::Status& why);
  Outcome Reject(Connection& connection, int code, std::string_view why);

  Sender sender_;
  RequestStream requests_{sender_};
  ResponseStream response_{sender_, requests_};
};

}  // namespace goro::http::detail
