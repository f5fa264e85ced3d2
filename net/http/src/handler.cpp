// The common replies and wrappers.
#include "goro/net/http/handler.hpp"

#include "absl/cleanup/cleanup.h"
#include "goro/net/http/status.hpp"
#include "request_access.hpp"
#include "url_parts.hpp"

namespace goro::http {

absl::StatusOr<Hijacked> ResponseWriter::Hijack() {
  return absl::UnimplementedError("http: this ResponseWriter has no connection to hijack");
}

void ResponseRecorder::WriteHeader(int code) {
  if (code_ == 0) code_ = code;
}

const absl::Status& ResponseRecorder::Write(std::string_view text) {
  WriteHeader(kStatusOK);
  body_ += text;
  return ok_;
}

void Error(ResponseWriter& w, std::string_view message, int code) {
  Header& header = w.Header();
  header.Del("Content-Length");  // It was meant for another body.
  header.Set("Content-Type", "text/plain; charset=utf-8");
  header.Set("X-Content-Type-Options", "nosniff");
  w.WriteHeader(code);
  w.Write(message);
  w.Write("\n");
}

void NotFound(ResponseWriter& w, Request& /*r*/) {
  Error(w, "404 page not found", kStatusNotFound);
}

void Redirect(ResponseWriter& w, const Request& /*r*/, std::string_view url, int code) {
  w.Header().Set("Location", detail::EscapeStrays(url));
  w.WriteHeader(code);
}

Handler StripPrefix(std::string_view prefix, Handler handler) {
  return
      [prefix = std::string(prefix), handler = std::move(handler)](ResponseWriter& w, Request& r) {
        if (!r.Path().starts_with(prefix)) return NotFound(w, r);
        const std::string whole = r.EscapedPath();
        size_t end = 0;
        for (const char c : prefix) {
          const bool escaped = whole[end] == '%';
          if (escaped && c == '/') return NotFound(w, r);  // "%2F" does not end a segment.
          end = std::min(end + (escaped ? 3 : 1), whole.size());
        }
        std::string& stripped = detail::RequestAccess::Stripped(r);
        const absl::Cleanup restore = [&, size = stripped.size()] {
          stripped.resize(size);
          detail::RequestAccess::SetPath(r, whole);
        };
        stripped.append(whole, 0, end);
        detail::RequestAccess::SetPath(r, std::string_view(whole).substr(end));
        handler(w, r);
      };
}

}  // namespace goro::http
