// Makes the tests' certificates.
#include "certificates.hpp"

namespace goro::test {
namespace {

constexpr const char* kScript = R"(
set -e
request() {
  name=$1; shift
  openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout $name.key "$@"
}
sign() {
  request $1 -addext "$3" -subj "/CN=${5:-$1}" |
    openssl x509 -req -CA $2.pem -CAkey $2.key -copy_extensions copy -days $4 -out $1.pem
}
request ca -x509 -subj /CN=root -out ca.pem
request stranger -x509 -subj /CN=stranger -addext subjectAltName=DNS:localhost -out stranger.pem
sign middle ca basicConstraints=critical,CA:TRUE 2
sign server middle subjectAltName=DNS:localhost,IP:127.0.0.1 2
sign other ca 'subjectAltName=DNS:*.other.test' 2
sign client ca extendedKeyUsage=clientAuth 2 alice
cat middle.pem >> server.pem
: > index
printf '[ca]\ndefault_ca=d\n[d]\ndatabase=index\nnew_certs_dir=.\nrand_serial=yes\n' > ca.conf
printf 'default_md=sha256\ncopy_extensions=copy\npolicy=p\n[p]\nCN=supplied\n' >> ca.conf
request expired -subj /CN=expired -addext subjectAltName=DNS:localhost -out expired.csr
openssl ca -batch -notext -config ca.conf -cert ca.pem -keyfile ca.key -in expired.csr \
  -startdate 20200101000000Z -enddate 20200102000000Z -out expired.pem
echo finished
)";

}  // namespace

std::string Pem(const std::string& file) {
  static const std::string output = Output("cd " + ScratchFolder() + kScript);
  if (!output.ends_with("finished\n")) throw std::runtime_error(output);
  return ScratchFolder() + "/" + file;
}

tls::Config Showing(const std::string& name) {
  return {.cert_file = Pem(name + ".pem"), .key_file = Pem(name + ".key")};
}

tls::Config Expecting(const std::string& server_name) {
  return {.ca_file = Pem("ca.pem"), .server_name = server_name};
}

Ends Secure(const Ends& ends, const tls::Config& client, const tls::Config& server) {
  return {.client = Must(tls::Client(ends.client, client)),
          .server = Must(tls::Server(ends.server, server))};
}

std::pair<absl::Status, absl::Status> ShakeHands(const Ends& ends) {
  std::pair<absl::Status, absl::Status> outcomes;
  WaitGroup group;
  group.Go([&] { outcomes.second = tls::Handshake(ends.server); });
  outcomes.first = tls::Handshake(ends.client);
  group.Wait();
  return outcomes;
}

}  // namespace goro::test
