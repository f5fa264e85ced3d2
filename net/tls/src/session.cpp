// Drives OpenSSL over a BIO that reads and writes a Session's own bytes.
#include "session.hpp"

#include <openssl/pem.h>

#include <new>
#include <utility>

#include "absl/strings/str_cat.h"

namespace goro::tls {
namespace {

// What `print` writes to the BIO that it is given.
std::string Printed(auto print) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()));
  if (memory == nullptr) throw std::bad_alloc();
  print(memory.get());
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(memory.get(), &data);
  return {data, size};
}

bool IsAboutCertificates(int reason) {
  switch (reason - SSL_AD_REASON_OFFSET) {
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_UNSUPPORTED_CERTIFICATE:
    case SSL_AD_CERTIFICATE_REVOKED:
    case SSL_AD_CERTIFICATE_EXPIRED:
    case SSL_AD_CERTIFICATE_UNKNOWN:
    case SSL_AD_CERTIFICATE_REQUIRED:
    case SSL_AD_UNKNOWN_CA:
      return true;
    default:
      return reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE;
  }
}

}  // namespace

BIO_METHOD* Session::NewTransport() {
  BIO_METHOD* method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "goro");
  if (method == nullptr) throw std::bad_alloc();
  BIO_meth_set_read_ex(method, [](BIO* bio, char* buffer, size_t size, size_t* count) {
    std::string_view& input = static_cast<Session*>(BIO_get_data(bio))->input_;
    *count = input.copy(buffer, size);
    input.remove_prefix(*count);
    BIO_clear_retry_flags(bio);
    if (*count == 0) BIO_set_retry_read(bio);
    return *count > 0 ? 1 : 0;
  });
  BIO_meth_set_write_ex(method, [](BIO* bio, const char* data, size_t size, size_t* count) {
    try {
      static_cast<Session*>(BIO_get_data(bio))->output_.append(data, size);
    } catch (const std::bad_alloc&) {
      return 0;
    }
    *count = size;
    return 1;
  });
  BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  });
  return method;
}

Session::Session(Owned<SSL> ssl) : ssl_(std::move(ssl)) {
  static const BIO_METHOD* const transport = NewTransport();
  BIO* bio = BIO_new(transport);
  if (bio == nullptr) throw std::bad_alloc();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_.get(), bio, bio);
}

template <class Call>
Session::Step Session::Run(Call call) {
  if (!failure_.ok()) return Step::kFailed;
  if (ERR_peek_error() != 0) ERR_clear_error();  // Somebody else's, which would pass for ours.
  const int result = call();
  if (result == 1) return Step::kDone;
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return Step::kNeedsInput;
  if (error == SSL_ERROR_ZERO_RETURN) {
    ended_ = true;
    return Step::kEnded;
  }
  failure_ = DescribeFailure();
  return Step::kFailed;
}

absl::Status Session::DescribeFailure() {
  const int reason =
      ERR_GET_LIB(ERR_peek_error()) == ERR_LIB_SSL ? ERR_GET_REASON(ERR_peek_error()) : 0;
  const std::string text = TakeError();
  if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    return absl::UnauthenticatedError(
        absl::StrCat("tls: failed to verify certificate: ",
                     X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get()))));
  }
  const absl::StatusCode code = IsAboutCertificates(reason) ? absl::StatusCode::kUnauthenticated
                                                            : absl::StatusCode::kUnavailable;
  if (reason >= SSL_AD_REASON_OFFSET) {
    return {code, absl::StrCat("remote error: tls: ", text)};
  }
  if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST) {
    return {code, absl::StrCat("tls: the peer does not speak TLS (", text, ")")};
  }
  return {code, absl::StrCat("tls: ", text)};
}

Session::Step Session::Handshake() {
  return Run([&] { return SSL_do_handshake(ssl_.get()); });
}

bool Session::MayDecrypt() const {
  return has_input() || ended_ || !failure_.ok() || SSL_pending(ssl_.get()) > 0;
}

Session::Step Session::Decrypt(std::span<char> buffer, size_t& count) {
  Step step = Step::kNeedsInput;
  for (count = 0; count < buffer.size() && MayDecrypt();) {
    size_t more = 0;
    step = Run([&] {
      return SSL_read_ex(ssl_.get(), buffer.data() + count, buffer.size() - count, &more);
    });
    if (step != Step::kDone) break;
    count += more;
  }
  return count > 0 ? Step::kDone : step;  // An end or a failure shows again in the next call.
}

Session::Step Session::Encrypt(std::string_view data) {
  size_t count = 0;
  return Run([&] { return SSL_write_ex(ssl_.get(), data.data(), data.size(), &count); });
}

Session::Step Session::SayGoodbye() {
  return Run([&] { return SSL_shutdown(ssl_.get()) >= 0 ? 1 : -1; });
}

bool Session::OutputCanWait() const {
  return SSL_is_server(ssl_.get()) == 1 && SSL_version(ssl_.get()) >= TLS1_3_VERSION;
}

ConnectionState Session::Describe() const {
  const SSL* ssl = ssl_.get();
  ConnectionState state;
  state.version = SSL_get_version(ssl);
  state.cipher = SSL_CIPHER_standard_name(SSL_get_current_cipher(ssl));
  const unsigned char* protocol = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl, &protocol, &size);
  state.alpn.assign(protocol, protocol + size);
  if (const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name)) {
    state.server_name = name;
  }
  X509* leaf = SSL_get0_peer_certificate(ssl);
  if (leaf == nullptr) return state;
  state.peer_subject = Printed([&](BIO* out) {
    X509_NAME_print_ex(out, X509_get_subject_name(leaf), 0,
                       XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  });
  const auto add = [&](X509* certificate) {
    state.peer_certificates.push_back(
        Printed([&](BIO* out) { PEM_write_bio_X509(out, certificate); }));
  };
  add(leaf);
  // Only a client's list includes the peer's own.
  const STACK_OF(X509)* chain = SSL_get_peer_cert_chain(ssl);
  for (int i = SSL_is_server(ssl) == 1 ? 0 : 1; i < sk_X509_num(chain); ++i) {
    add(sk_X509_value(chain, i));
  }
  return state;
}

}  // namespace goro::tls
