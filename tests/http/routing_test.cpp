// The parts that need no connection: fields, URLs, bodies and the router.
#include <random>
#include <vector>

#include "http_fixture.hpp"

namespace goro::http::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string Listed(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) text += name + "=" + value + ";";
  return text;
}

TEST(Header, MatchesInAnyCaseAndKeepsOrder) {
  Header header = {{"x-one", "1"}, {"ACCEPT", "a"}, {"X-ONE", "2"}, {"b", "3"}};
  EXPECT_EQ(header.Get("accept"), "a");
  EXPECT_EQ(header.Get("absent"), "");
  EXPECT_THAT(header.Values("X-One"), ElementsAre("1", "2"));
  header.Set("x-One", "4");
  EXPECT_EQ(Listed(header), "X-One=4;Accept=a;B=3;");
  header.Add("accept", "b");
  header.Del("Accept");
  EXPECT_EQ(Listed(header), "X-One=4;B=3;");
  header.Clear();
  EXPECT_FALSE(header.Has("X-One"));
}

TEST(Header, TakesItsOwnValuesAsArguments) {
  Header header = {{"A", "short"}};
  for (int i = 0; i < 100; ++i) header.Add(header.begin()->name, header.Get("A"));
  EXPECT_THAT(header.Values("A"), testing::Each("short"));
  header.Del(header.begin()->name);
  EXPECT_TRUE(header.empty());
}

TEST(Header, IsEmptyAndUsableAfterAMove) {
  Header header = {{"A", "1"}, {"B", "2"}};
  const Header taken = std::move(header);
  header.Set("C", "3");  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(Listed(header) + Listed(taken), "C=3;A=1;B=2;");
}

TEST(Query, DecodesAndEncodes) {
  EXPECT_EQ(Listed(Must(ParseQuery("a=1+2%2B3&&A=%zz&flag&e=&x=a=b;c&%C3%A9=%00x"))),
            std::string("a=1 2+3;A=%zz;flag=;e=;x=a=b;c;\xC3\xA9=") + '\0' + "x;");
  const Params params = {{"q", "a b&c=+/\xC3\xA9"}, {"q", ""}};
  EXPECT_EQ(params.Encode(), "q=a+b%26c%3D%2B%2F%C3%A9&q=");
  EXPECT_EQ(Listed(Must(ParseQuery(params.Encode()))), Listed(params));
  EXPECT_EQ(PathEscape("a b/c?"), "a%20b%2Fc%3F");
  EXPECT_TRUE(absl::IsResourceExhausted(ParseQuery("a&b&c", 2).status()));
}

TEST(Body, ReadAllStopsAtItsLimit) {
  const auto stream = [](size_t size) {
    return Body::FromFunction([size](std::span<char> buffer) mutable {
      const size_t count = std::min(size, buffer.size());
      size -= count;
      return count;
    });
  };
  for (const size_t max : {0, 1, 4096, 100'000}) {
    EXPECT_EQ(Must(stream(max).ReadAll(max)).size(), max);
    EXPECT_TRUE(absl::IsResourceExhausted(stream(max + 1).ReadAll(max).status()));
    EXPECT_EQ(Must(Body(Noise(max)).ReadAll(max)), Noise(max));
    EXPECT_TRUE(absl::IsResourceExhausted(Body(Noise(max + 1)).ReadAll(max).status()));
  }
  EXPECT_EQ(Must(stream(10).ReadAll(SIZE_MAX)).size(), 10);
  EXPECT_TRUE(absl::IsResourceExhausted(stream(SIZE_MAX).ReadAll().status()));
}

// A mux whose handlers reply with their pattern and wildcards.
ServeMux Routes(const std::vector<std::string>& patterns) {
  const ServeMux mux;
  for (const std::string& pattern : patterns) {
    mux.HandleFunc(pattern, [](W w, R r) {
      w.Write(r.Pattern());
      for (const char* name : {"x", "y"}) {
        if (!r.PathValue(name).empty()) w.Write(" " + (name + ("=" + r.PathValue(name))));
      }
    });
  }
  return mux;
}

// The body of a 200, or else the status and its Location or Allow.
std::string Ask(const Handler& handler, const std::string& method, const std::string& url) {
  Request request(method, url);
  ResponseRecorder recorder;
  handler(recorder, request);
  if (recorder.StatusCode() == kStatusOK) return recorder.Body();
  return std::to_string(recorder.StatusCode()) + " " + recorder.Header().Get("Location") +
         recorder.Header().Get("Allow");
}

TEST(ServeMux, PrefersTheMostSpecificPattern) {
  std::vector<std::string> patterns = {"/",         "/{$}",        "/a",         "/a/{x}",
                                       "/a/b",      "/a/{x}/c",    "/a/b/{y}/d", "GET /a/b",
                                       "HEAD /a/b", "/f/{x...}",   "/f/{$}",     "Example.org/a/",
                                       "/sp%20ace", "POST\t /a/b", "[::1]/a"};
  std::ranges::shuffle(patterns, std::mt19937_64(goro::test::Seed()));
  const ServeMux mux = Routes(patterns);
  const std::vector<std::array<std::string, 3>> cases = {
      {"GET", "/", "/{$}"},
      {"GET", "/other/thing", "/"},
      {"GET", "/a", "/a"},
      {"GET", "/a/", "/"},
      {"PUT", "/a/b", "/a/b"},
      {"GET", "/a/b?q=/c", "GET /a/b"},
      {"HEAD", "/a/b", "HEAD /a/b"},
      {"POST", "/a/b", "POST\t /a/b"},
      {"GET", "/a/z", "/a/{x} x=z"},
      {"GET", "/a/z%2Fc", "/a/{x} x=z/c"},
      {"GET", "/a/b/c", "/a/{x}/c x=b"},
      {"GET", "/%61/b/c/d", "/a/b/{y}/d y=c"},
      {"GET", "/f/", "/f/{$}"},
      {"GET", "/f/%2F", "/f/{x...} x=/"},
      {"GET", "/f/1/2%203/", "/f/{x...} x=1/2 3/"},
      {"GET", "/sp%20ace", "/sp%20ace"},
      {"GET", "http://EXAMPLE.org:8080/a/b", "Example.org/a/"},
      {"GET", "http://example.org/f/1", "/f/{x...} x=1"},
      {"GET", "http://[::1]:80/a", "[::1]/a"},
      {"GET", "http://[::1]/a", "[::1]/a"},
  };
  for (const auto& [method, url, expected] : cases) {
    EXPECT_EQ(Ask(mux, method, url), expected) << method << ' ' << url;
  }
}

TEST(ServeMux, RedirectsToTheCanonicalPath) {
  const ServeMux mux = Routes({"/", "/dir/", "/both", "/both/", "/w/{x}/{$}", "/rest/{x...}"});
  EXPECT_EQ(Ask(mux, "GET", "/dir?q=1"), "307 /dir/?q=1");
  EXPECT_EQ(Ask(mux, "GET", "/both"), "/both");
  EXPECT_EQ(Ask(mux, "GET", "/w/a%2Fb"), "307 /w/a%2Fb/");
  EXPECT_EQ(Ask(mux, "GET", "/rest"), "307 /rest/");
  EXPECT_EQ(Ask(mux, "POST", "/a/./b/../../dir"), "307 /dir/");
  EXPECT_EQ(Ask(mux, "GET", "/../../x//y/"), "307 /x/y/");
  // Neither may send a browser to another site.
  EXPECT_EQ(Ask(mux, "GET", "//other.test/"), "307 /other.test/");
  EXPECT_EQ(Ask(mux, "GET", "/./\\other.test"), "307 /%5Cother.test");
}

TEST(ServeMux, TellsAWrongMethodFromAWrongPath) {
  const ServeMux mux = Routes({"GET /a", "PUT /{x}", "DELETE /a/", "PATCH h/a", "POST /b/c"});
  EXPECT_EQ(Ask(mux, "POST", "/a"), "405 DELETE, GET, HEAD, PUT");
  EXPECT_EQ(Ask(mux, "POST", "http://h/a"), "405 DELETE, GET, HEAD, PATCH, PUT");
  EXPECT_EQ(Ask(mux, "HEAD", "/a"), "GET /a");
  EXPECT_EQ(Ask(mux, "POST", "/b/d"), "404 ");
  EXPECT_EQ(Ask(mux, "CONNECT", "h:443"), "404 ");
}

TEST(ServeMux, RefusesMalformedPatterns) {
  for (const char* pattern :
       {"", " ", "GET", "GET items", "G(T /", "{x}/a", "/{", "/a{x}", "/{x}a", "/{}", "/{...}",
        "/{1x}", "/{a-b}", "/{$}/a", "/{$}/", "/{x...}/a", "/{x}/{x...}", "/a//b", "GET /a/../b"}) {
    EXPECT_THAT([&] { Routes({pattern}); }, ThrowsMessage<Panic>(HasSubstr(pattern))) << pattern;
  }
}

// Conflicts and precedence are defined by the sets of requests that patterns match. This works
// those sets out from muxes of one pattern each, and checks every pair against the definition.
TEST(ServeMux, AgreesWithTheDefinitionForEveryPairOfPatterns) {
  std::vector<std::string> patterns;
  std::vector<std::pair<std::string, std::string>> requests;
  for (const std::string method : {"", "GET ", "HEAD ", "PUT "}) {
    for (const char* path : {"/", "/{$}", "/a", "/{p}", "/a/", "/{p}/", "/a/{$}", "/a/b", "/a/{p}",
                             "/{p}/b", "/{p}/{q}", "/{p}/b/{q...}"}) {
      patterns.push_back(method + path);
    }
  }
  for (const char* method : {"GET", "HEAD", "PUT", "POST"}) {
    for (const char* path : {"/", "/a", "/z", "/a/", "/z/", "/a/b", "/a/z", "/z/b", "/z/z", "/a/b/",
                             "/z/b/", "/a/z/"}) {
      requests.emplace_back(method, path);
    }
  }
  std::vector<uint64_t> matches(patterns.size());
  for (size_t p = 0; p < patterns.size(); ++p) {
    const ServeMux mux = Routes({patterns[p]});
    for (size_t r = 0; r < requests.size(); ++r) {
      if (Ask(mux, requests[r].first, requests[r].second) == patterns[p]) matches[p] |= 1ULL << r;
    }
  }
  for (size_t a = 0; a < patterns.size(); ++a) {
    for (size_t b = 0; b < patterns.size(); ++b) {
      SCOPED_TRACE(patterns[a] + " and " + patterns[b]);
      const uint64_t both = matches[a] & matches[b];
      if (both != 0 && (both == matches[a]) == (both == matches[b])) {
        EXPECT_THROW(Routes({patterns[a], patterns[b]}), Panic);
        continue;
      }
      const ServeMux mux = Routes({patterns[a], patterns[b]});
      for (size_t r = 0; r < requests.size(); ++r) {
        if ((both >> r & 1) == 0) continue;
        const std::string answer = Ask(mux, requests[r].first, requests[r].second);
        if (answer.starts_with("307")) continue;
        EXPECT_EQ(answer, patterns[both == matches[a] ? a : b]);
      }
    }
  }
}

TEST(StripPrefix, NestsOneMuxInAnother) {
  const ServeMux outer;
  outer.Handle("/api/", StripPrefix("/api", Routes({"/v/{x}", "/dir/"})));
  EXPECT_EQ(Ask(outer, "GET", "/api/v/a%2Fb"), "/v/{x} x=a/b");
  EXPECT_EQ(Ask(outer, "GET", "/%61pi/v/1"), "/v/{x} x=1");
  EXPECT_EQ(Ask(outer, "GET", "/api/dir"), "307 /api/dir/");
  EXPECT_EQ(Ask(StripPrefix("/a/", Routes({"/{x}"})), "GET", "/a/b"), "/{x} x=b");
  EXPECT_EQ(Ask(StripPrefix("/a/", Routes({"/"})), "GET", "/a%2Fb"), "404 ");
  EXPECT_EQ(Ask(StripPrefix("/a", Routes({"/"})), "GET", "/b"), "404 ");
}

GORO_SUITE(LiveMuxTest);

TEST_P(LiveMuxTest, TakesRoutesWhileItServes) {
  const ServeMux mux = Routes({"/"});
  WaitGroup group;
  for (int g = 0; g < 4; ++g) {
    group.Go([&mux, g] {
      for (int i = 0; i < 200; ++i) {
        const std::string path = "/" + std::to_string(i * 4 + g);
        EXPECT_EQ(Ask(mux, "GET", path), "/");
        mux.HandleFunc(path, [path](W w, R) { w.Write(path); });
        EXPECT_EQ(Ask(mux, "GET", path), path);
      }
    });
  }
  group.Wait();
}

TEST_P(LiveMuxTest, ServesTheGoroutinesAsPlainText) {
  const TestServer server(ServeGoroutines);
  const absl::StatusOr<Response> response = Client().Get(server.Url());
  EXPECT_THAT(Text(response), HasSubstr("http connection"));
  EXPECT_EQ(response->Header().Get("Content-Type"), "text/plain; charset=utf-8");
  EXPECT_EQ(response->Header().Get("X-Content-Type-Options"), "nosniff");
}

TEST_P(LiveMuxTest, ServesMetrics) {
  const std::string page = Ask(ServeMetrics, "GET", "/");
  const std::string procs = std::to_string(GetParam());
  EXPECT_THAT(page, HasSubstr("# TYPE goro_procs gauge\ngoro_procs " + procs + "\n"));
  EXPECT_THAT(page, HasSubstr("\ngoro_proc_switches_total{p=\"0\"} "));
}

}  // namespace
}  // namespace goro::http::test
