// The twins of the TLS workloads in go/protocols.go.
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cstdio>
#include <goro/net/tls.hpp>
#include <memory>

#include "network.hpp"

namespace bench {
namespace {

namespace net = goro::net;
namespace tls = goro::tls;

template <auto kFree, class T>
auto Own(T* object) {
  if (object == nullptr) throw std::runtime_error("cannot make a certificate");
  return std::unique_ptr<T, decltype([](T* owned) { kFree(owned); })>(object);
}

// Serves and trusts a new self-signed P-256 certificate for localhost. The group is the one
// that the Go twin names.
tls::LoadedConfig SelfSigned() {
  const auto key = Own<EVP_PKEY_free>(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const auto certificate = Own<X509_free>(X509_new());
  const auto names = Own<X509_EXTENSION_free>(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "DNS:localhost"));
  const auto subject = Own<X509_NAME_free>(X509_NAME_new());
  X509_NAME_add_entry_by_NID(subject.get(), NID_commonName, MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("localhost"), -1, -1, 0);
  X509_set_version(certificate.get(), X509_VERSION_3);
  X509_set_subject_name(certificate.get(), subject.get());
  X509_set_issuer_name(certificate.get(), subject.get());
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_add_ext(certificate.get(), names.get(), -1);
  X509_set_pubkey(certificate.get(), key.get());
  X509_sign(certificate.get(), key.get(), EVP_sha256());

  // A failure above shows when the file is loaded.
  const auto file = Own<std::fclose>(std::tmpfile());
  PEM_write_X509(file.get(), certificate.get());
  PEM_write_PrivateKey(file.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  std::fflush(file.get());
  const std::string path = "/proc/self/fd/" + std::to_string(fileno(file.get()));
  return Must(tls::LoadedConfig::Load(
      {.cert_file = path, .ca_file = path, .server_name = "localhost", .groups = {"X25519"}}));
}

Result TlsEcho(const EchoLoad& load) {
  const tls::LoadedConfig config = SelfSigned();
  const auto dial = [&](const net::Listener& listener) {
    return Must(tls::DialContext(goro::Background(), "tcp", listener.Addr().String(), config));
  };
  return Echo(load, Must(tls::NewListener(ListenOnLoopback(), config)), dial);
}

[[maybe_unused]] const bool kAdded = AddWorkloads({
    {"tls_echo_100", [] { return TlsEcho({100, 1, 800, 64}); }},
    {"tls_echo_16k", [] { return TlsEcho({16, 1, 1500, 16 * kKiB}); }},
    {"tls_connect", [] { return TlsEcho({8, 125, 1, 64}); }},
});

}  // namespace
}  // namespace bench
