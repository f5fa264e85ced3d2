// Loads certificates and roots, and sets up sessions that verify their peers.
#include "config.hpp"

#include <openssl/x509v3.h>

#include <cstring>
#include <deque>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "socket_address.hpp"
#include "status.hpp"

namespace goro::tls {
namespace {

using Impl = LoadedConfig::Impl;

constexpr size_t kMaxProtocolName = 255;
// As in Go and in browsers: only the alternative names count, and "*" only as a whole label.
constexpr unsigned kHostFlags =
    X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;

absl::Status BadConfig(const std::string& why) { return absl::InvalidArgumentError("tls: " + why); }

absl::Status BadFile(const char* field, const std::string& path) {
  return BadConfig(absl::StrCat(field, " \"", path, "\": ", TakeError()));
}

absl::Status InternalError() { return absl::InternalError("tls: " + TakeError()); }

const unsigned char* Bytes(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

// Reading them takes tens of milliseconds, so all clients share one copy.
X509_STORE* SystemRoots() {
  static X509_STORE* const roots = [] {
    X509_STORE* store = X509_STORE_new();
    if (store == nullptr) throw std::bad_alloc();
    X509_STORE_set_default_paths(store);
    return store;
  }();
  return roots;
}

int ChooseProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* impl) {
  const std::string& ours = static_cast<const Impl*>(impl)->alpn;
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                           Bytes(ours), ours.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

int ChooseCertificate(SSL* ssl, int* /*alert*/, void* impl) {
  const auto& contexts = static_cast<const Impl*>(impl)->contexts;
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  if (name == nullptr || contexts.size() == 1) return SSL_TLSEXT_ERR_OK;
  for (const Owned<SSL_CTX>& context : contexts) {
    X509* certificate = SSL_CTX_get0_certificate(context.get());
    if (X509_check_host(certificate, name, std::strlen(name), kHostFlags, nullptr) == 1) {
      SSL_set_SSL_CTX(ssl, context.get());
      break;
    }
  }
  return SSL_TLSEXT_ERR_OK;
}

absl::Status LoadKeyPair(SSL_CTX* context, const Config::KeyPair& pair) {
  if (pair.cert_file.empty()) return BadConfig("a key_file needs a cert_file");
  // Otherwise OpenSSL asks for a passphrase at the terminal.
  bool encrypted = false;
  SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void* asked) {
    *static_cast<bool*>(asked) = true;
    return -1;
  });
  const std::string& key_file = pair.key_file.empty() ? pair.cert_file : pair.key_file;
  absl::Status status;
  if (SSL_CTX_use_certificate_chain_file(context, pair.cert_file.c_str()) != 1) {
    status = BadFile("cert_file", pair.cert_file);
  } else if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
             SSL_CTX_check_private_key(context) != 1) {
    status = BadFile("no key for the certificate in key_file", key_file);
  }
  SSL_CTX_set_default_passwd_cb(context, nullptr);
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  return encrypted ? BadConfig(absl::StrCat("key_file \"", key_file, "\" is encrypted")) : status;
}

// Keeps those of the system's ciphers that have forward secrecy, as Go does, and puts AES-128-GCM
// first, which is the quickest. It adds none that the system has turned off.
bool NarrowCiphers(SSL_CTX* context) {
  std::deque<std::string> tls12;
  std::deque<std::string> tls13;
  const STACK_OF(SSL_CIPHER)* allowed = SSL_CTX_get_ciphers(context);
  for (int i = 0; i < sk_SSL_CIPHER_num(allowed); ++i) {
    const SSL_CIPHER* cipher = sk_SSL_CIPHER_value(allowed, i);
    const int exchange = SSL_CIPHER_get_kx_nid(cipher);
    if (exchange != NID_kx_any && exchange != NID_kx_ecdhe) continue;
    std::deque<std::string>& names = exchange == NID_kx_any ? tls13 : tls12;
    const bool quickest = SSL_CIPHER_get_cipher_nid(cipher) == NID_aes_128_gcm;
    names.emplace(quickest ? names.begin() : names.end(), SSL_CIPHER_get_name(cipher));
  }
  if (SSL_CTX_set_ciphersuites(context, absl::StrJoin(tls13, ":").c_str()) != 1) return false;
  if (tls12.empty()) return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1;
  return SSL_CTX_set_cipher_list(context, absl::StrJoin(tls12, ":").c_str()) == 1;
}

absl::Status AddContext(Impl& impl, const Config::KeyPair& pair) {
  SSL_CTX* context = impl.contexts.emplace_back(SSL_CTX_new(TLS_method())).get();
  if (context == nullptr) return InternalError();
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  }
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE |
                                   SSL_OP_PRIORITIZE_CHACHA);
  if (!NarrowCiphers(context)) return InternalError();
  const std::string groups = absl::StrJoin(impl.config.groups, ":");
  if (!groups.empty() && SSL_CTX_set1_groups_list(context, groups.c_str()) != 1) {
    ERR_clear_error();
    return BadConfig(absl::StrCat("unknown or repeated name among the groups ", groups));
  }
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Clients resume by ticket, so the server keeps nothing.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 1);
  const std::string session_context = "goro";
  SSL_CTX_set_session_id_context(context, Bytes(session_context), session_context.size());
  // Any certificate in ca_file is trusted, whether or not it signed itself.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  if (!impl.alpn.empty()) SSL_CTX_set_alpn_select_cb(context, ChooseProtocol, &impl);
  SSL_CTX_set_tlsext_servername_callback(context, ChooseCertificate);
  SSL_CTX_set_tlsext_servername_arg(context, &impl);

  const std::string& ca_file = impl.config.ca_file;
  if (!ca_file.empty() && SSL_CTX_load_verify_file(context, ca_file.c_str()) != 1) {
    return BadFile("ca_file", ca_file);
  }
  if (!ca_file.empty() && impl.config.require_client_cert) {
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(ca_file.c_str()));
  }
  if (pair.cert_file.empty() && pair.key_file.empty()) return absl::OkStatus();
  return LoadKeyPair(context, pair);
}

// Makes `ssl` ask for `name`, and accept only a certificate for it.
bool ExpectName(SSL* ssl, const std::string& name) {
  if (const std::optional<net::Addr> ip = net::SocketAddress::ParseIp(name, 0)) {
    const std::string host = ip->Host();
    const std::string without_zone = host.substr(0, host.find('%'));
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), without_zone.c_str()) == 1;
  }
  SSL_set_hostflags(ssl, kHostFlags);
  // To OpenSSL, a leading dot stands for any subdomain.
  return !name.starts_with('.') &&
         X509_VERIFY_PARAM_set1_host(SSL_get0_param(ssl), name.data(), name.size()) == 1 &&
         SSL_set_tlsext_host_name(ssl, name.c_str()) == 1;
}

}  // namespace

absl::StatusOr<LoadedConfig> LoadedConfig::Load(const Config& config) {
  auto impl = std::make_shared<Impl>();
  impl->config = config;
  for (const std::string& protocol : config.alpn) {
    if (protocol.empty() || protocol.size() > kMaxProtocolName) {
      return BadConfig("each name in alpn must have 1 to 255 bytes");
    }
    impl->alpn += static_cast<char>(protocol.size());
    impl->alpn += protocol;
  }
  std::vector<Config::KeyPair> pairs = config.more_certs;
  for (const Config::KeyPair& pair : pairs) {
    if (pair.cert_file.empty()) return BadConfig("each of more_certs needs a cert_file");
  }
  if (pairs.empty() || !config.cert_file.empty() || !config.key_file.empty()) {
    pairs.insert(pairs.begin(), {.cert_file = config.cert_file, .key_file = config.key_file});
  }
  for (const Config::KeyPair& pair : pairs) {
    ERR_clear_error();
    if (absl::Status status = AddContext(*impl, pair); !status.ok()) return status;
  }
  return LoadedConfig(std::move(impl));
}

absl::StatusOr<Owned<SSL>> Impl::NewClient(std::string_view host) const {
  const std::string name = absl::AsciiStrToLower(
      absl::StripSuffix(absl::StripAsciiWhitespace(
                            detail::ToAbsl(config.server_name.empty() ? host : config.server_name)),
                        "."));
  if (name.empty() && !config.insecure_skip_verify) {
    return BadConfig("a client needs a server_name to verify");
  }
  ERR_clear_error();
  Owned<SSL> ssl(SSL_new(contexts.front().get()));
  if (ssl == nullptr) return InternalError();
  SSL_set_connect_state(ssl.get());
  if (!name.empty() && !ExpectName(ssl.get(), name)) {
    ERR_clear_error();
    return BadConfig(absl::StrCat("\"", name, "\" cannot be a server's name"));
  }
  if (!config.insecure_skip_verify) {
    SSL_set_verify(ssl.get(), SSL_VERIFY_PEER, nullptr);
    if (config.ca_file.empty()) SSL_set1_verify_cert_store(ssl.get(), SystemRoots());
  }
  if (SSL_set_alpn_protos(ssl.get(), Bytes(alpn), alpn.size()) != 0) return InternalError();
  return ssl;
}

absl::Status Impl::CheckForServer() const {
  if (config.cert_file.empty() && config.more_certs.empty()) {
    return BadConfig("a server needs a cert_file");
  }
  // The system's roots would admit anyone who owns a domain.
  if (config.require_client_cert && config.ca_file.empty()) {
    return BadConfig("require_client_cert needs a ca_file");
  }
  return absl::OkStatus();
}

absl::StatusOr<Owned<SSL>> Impl::NewServer() const {
  if (absl::Status status = CheckForServer(); !status.ok()) return status;
  Owned<SSL> ssl(SSL_new(contexts.front().get()));
  if (ssl == nullptr) return InternalError();
  SSL_set_accept_state(ssl.get());
  if (config.require_client_cert) {
    SSL_set_verify(ssl.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  return ssl;
}

}  // namespace goro::tls
