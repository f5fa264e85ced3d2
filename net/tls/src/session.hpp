// The TLS state machine, with bytes in and bytes out. It does no I/O and never parks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "goro/net/tls.hpp"
#include "openssl.hpp"

namespace goro::tls {

// Guard it with a lock.
class Session {
 public:
  enum class Step : uint8_t {
    kDone,
    kNeedsInput,  // All that was given has been taken.
    kEnded,       // The peer has sent close_notify.
    kFailed,      // For good: see failure(). The output may hold an alert.
  };

  explicit Session(Owned<SSL> ssl);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() = default;

  // `input` must last until has_input() is false.
  void Give(std::string_view input) { input_ = input; }
  [[nodiscard]] bool has_input() const { return !input_.empty(); }
  // What is to be sent, in order. The caller takes it away.
  std::string& output() { return output_; }

  Step Handshake();
  // Decrypts as much as the input and `buffer` allow. With kDone, `count` is not zero.
  Step Decrypt(std::span<char> buffer, size_t& count);
  // Whether Decrypt might do more than ask for input.
  [[nodiscard]] bool MayDecrypt() const;
  Step Encrypt(std::string_view data);
  Step SayGoodbye();

  // After a handshake: whether the output is only tickets, which can wait for the first write.
  [[nodiscard]] bool OutputCanWait() const;
  [[nodiscard]] ConnectionState Describe() const;
  [[nodiscard]] const absl::Status& failure() const { return failure_; }

 private:
  static BIO_METHOD* NewTransport();

  // Makes one call of OpenSSL's, which returns 1 on success.
  template <class Call>
  Step Run(Call call);
  absl::Status DescribeFailure();

  std::string_view input_;
  std::string output_;
  absl::Status failure_;
  bool ended_ = false;
  Owned<SSL> ssl_;
};

}  // namespace goro::tls
