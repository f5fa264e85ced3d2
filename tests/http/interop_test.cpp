// HTTPS, and other people's programs: curl and wrk as clients, and nginx as a server.
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "http_fixture.hpp"

namespace goro::http::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// A folder with a certificate for 127.0.0.1 and a file "data", in which commands run.
class InteropTest : public goro::test::RuntimeTest {
 protected:
  InteropTest() : folder_(testing::TempDir() + "goro-http-XXXXXX") {
    if (mkdtemp(folder_.data()) == nullptr) throw std::runtime_error("mkdtemp failed");
    Shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem");
    std::ofstream(Path("data")) << data_;
  }
  ~InteropTest() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string Path(const std::string& name) const { return folder_ + "/" + name; }
  [[nodiscard]] tls::Config Identity() const {
    return {.cert_file = Path("cert.pem"), .key_file = Path("key.pem")};
  }
  [[nodiscard]] Client Trusting() const { return Client({.tls = {.ca_file = Path("cert.pem")}}); }

  // Returns what `command` printed, and expects it to succeed.
  std::string Shell(const std::string& command) const {
    FILE* pipe = popen(("cd '" + folder_ + "' && (" + command + ") 2>&1").c_str(), "re");
    std::string output;
    for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
    EXPECT_EQ(pclose(pipe), 0) << command << '\n' << output;
    return output;
  }
  std::string Curl(const std::string& arguments) const {
    return Shell("curl -sS --noproxy '*' --cacert cert.pem " + arguments);
  }

  std::string folder_;
  const std::string data_ = Noise(2'000'000);
};
INSTANTIATE_TEST_SUITE_P(Procs, InteropTest, testing::Values(2), testing::PrintToStringParamName());

ServeMux Service() {
  const ServeMux mux;
  mux.HandleFunc("PUT /echo", [](W w, R r) { w.Write(Must(r.Body().ReadAll())); });
  mux.HandleFunc("POST /echo", Echo);
  mux.HandleFunc("GET /peer", [](W w, R r) { w.Write(r.RemoteAddr().String()); });
  mux.HandleFunc("GET /hello/", [](W w, R r) { w.Write(tls::IsTls(r.Conn()) ? "tls" : "tcp"); });
  return mux;
}

TEST_P(InteropTest, HttpsVerifiesTheServer) {
  const TestServer server(Service(), {}, Identity());
  const Client client = Trusting();
  EXPECT_EQ(Text(client.Get(server.Url("/hello"))), "tls");
  EXPECT_TRUE(Text(client.Post(server.Url("/echo"), "a/b", data_)) == data_);
  EXPECT_EQ(Text(client.Get(server.Url("/peer"))), Text(client.Get(server.Url("/peer"))));
  EXPECT_THAT(Text(Client().Get(server.Url())), StartsWith("UNAUTHENTICATED"));
  const std::string port = server.address().substr(server.address().find(':'));
  EXPECT_THAT(Text(client.Get("https://localhost" + port)), StartsWith("UNAUTHENTICATED"));
}

TEST_P(InteropTest, HttpsOutlivesClientsThatAreSilentOrPlain) {
  const TestServer server(Service(), {}, Identity());
  const Peer silent(server);
  EXPECT_FALSE(Client().Get("http://" + server.address()).ok());
  EXPECT_THAT(*server.log().Recv(), HasSubstr("TLS handshake error"));
  EXPECT_EQ(Text(Trusting().Get(server.Url("/hello/"))), "tls");
  const TestServer impatient(Service(), {.read_header_timeout = std::chrono::milliseconds(10)},
                             Identity());
  EXPECT_EQ(Peer(impatient).Rest(), "");
}

TEST_P(InteropTest, HttpsEndsAContextWhenItsClientGoes) {
  const Chan<> ended;
  const TestServer server(
      [&](W w, R r) {
        w.Flush();
        r.Context().Done().Recv();
        ended.Close();
      },
      {}, Identity());
  EXPECT_TRUE(Trusting().Get(server.Url()).ok());
  ended.Recv();
}

TEST_P(InteropTest, ServesCurl) {
  for (const bool secure : {false, true}) {
    const TestServer server(Service(), {}, secure ? std::optional(Identity()) : std::nullopt);
    const std::string hello = secure ? "tls" : "tcp";
    const std::string url = server.Url("/hello");
    EXPECT_EQ(Curl("-L -w ' %{num_connects};' " + url + " " + url), hello + " 1;" + hello + " 0;");
    EXPECT_EQ(Curl("--http1.0 " + url + "/"), hello);
    EXPECT_THAT(Curl("--head " + url + "/"), HasSubstr("Content-Length: 3\r\n"));
    EXPECT_THAT(Curl("-i " + server.Url("/echo")), HasSubstr("Allow: POST, PUT\r\n"));
    for (const std::string upload : {"-T data", "-T - <data", "--http1.0 -T data"}) {
      Curl("--expect100-timeout 600 -o back " + upload + " " + server.Url("/echo"));
      EXPECT_EQ(Shell("cmp data back && rm back"), "") << upload;
    }
  }
}

TEST_P(InteropTest, ServesWrk) {
  const TestServer server(Service());
  const std::string report = Shell("wrk -t1 -c50 -d1s --timeout 60s " + server.Url("/hello/"));
  EXPECT_THAT(report, testing::ContainsRegex("[1-9][0-9]+ requests in"));
  EXPECT_THAT(report, Not(testing::ContainsRegex("Socket errors|Non-2xx")));
}

// On Unix sockets, since nginx cannot be asked to choose a port.
TEST_P(InteropTest, TalksToNginx) {
  std::ofstream(Path("nginx.conf")) << R"(
    daemon off; master_process off; pid pid; events {}
    http {
      access_log off; keepalive_requests 3; client_max_body_size 0;
      client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
      uwsgi_temp_path temp; scgi_temp_path temp;
      server {
        listen unix:plain.sock; listen unix:secure.sock ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        root .; dav_methods PUT;
        location /chunked { ssi on; ssi_types *; alias data; }
        location /moved { return 302 https://127.0.0.1/scheme; }
        location /scheme { return 200 $scheme$http_authorization; }
      }
    })";
  // The timeout ends it even if this test crashes.
  ASSERT_EQ(
      Shell("PATH=$PATH:/usr/sbin timeout 300 nginx -p $PWD -c nginx.conf -e log >>log 2>&1 & "
            "until test -s pid; do kill -0 $! || { cat log; exit 1; }; sleep 0.01; done"),
      "");
  const absl::Cleanup stop = [this] {
    Shell("kill $(cat pid) && while test -e pid; do sleep 0.01; done");
  };
  const Client client({.tls = {.ca_file = Path("cert.pem")},
                       .dial = [this](const Context& ctx, std::string_view address) {
                         const char* name =
                             address.ends_with(":443") ? "secure.sock" : "plain.sock";
                         return net::DialContext(ctx, "unix", Path(name));
                       }});
  const auto status = [](const absl::StatusOr<Response>& r) {
    return r.ok() ? r->StatusCode() : 0;
  };
  for (const std::string scheme : {"http", "https"}) {
    const std::string base = scheme + "://127.0.0.1/";
    EXPECT_TRUE(Text(client.Get(base + "data")) == data_);
    EXPECT_TRUE(Text(client.Get(base + "chunked")) == data_);
    EXPECT_EQ(status(client.Head(base + "data")), 200);
    EXPECT_EQ(status(client.Get(base + "absent")), 404);
    Body stream =
        Body::FromFunction([text = Body(data_)](auto buffer) { return text.Read(buffer); });
    EXPECT_EQ(status(client.Do({"PUT", base + scheme, std::move(stream)})), 201);
    EXPECT_EQ(status(client.Do({"PUT", base + scheme, data_})), 204);
    EXPECT_EQ(Shell("cmp data " + scheme), "");
  }
  EXPECT_EQ(Text(client.Get("http://u:p@127.0.0.1/scheme")), "httpBasic dTpw");
  EXPECT_EQ(Text(client.Get("http://u:p@127.0.0.1/moved")), "https");
}

}  // namespace
}  // namespace goro::http::test
