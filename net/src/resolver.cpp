// Resolves names on a bounded number of threads, in lookups that their callers can abandon.
#include <netdb.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <source_location>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "goro/chan.hpp"
#include "goro/context.hpp"
#include "goro/detail/spawn.hpp"
#include "goro/mutex.hpp"
#include "goro/net/dial.hpp"
#include "goro/runtime.hpp"
#include "goro/select.hpp"
#include "goro/semaphore.hpp"
#include "socket_address.hpp"
#include "status.hpp"

namespace goro::net {
namespace {

using Answer = absl::StatusOr<std::vector<std::string>>;

constexpr size_t kMaxHostSize = 254;  // With the final dot.
// getaddrinfo and the modules that it loads expect a thread's stack.
constexpr size_t kLookupStackSize = size_t{2} << 20;

absl::Status NoSuchHost() { return absl::NotFoundError("no such host"); }

Answer AskSystem(const std::string& host) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  errno = 0;
  const int result = getaddrinfo(host.c_str(), nullptr, &hints, &list);
  const int error = errno;
  // Out of descriptors, glibc says that the name does not exist.
  if (result == EAI_SYSTEM || (result != 0 && (error == EMFILE || error == ENFILE))) {
    return detail::SystemError("getaddrinfo", error != 0 ? error : EMFILE);
  }
  if (result == EAI_NONAME || result == EAI_NODATA) return NoSuchHost();
  if (result != 0) return absl::UnavailableError(absl::AsciiStrToLower(gai_strerror(result)));
  const absl::Cleanup free_list = [list] { freeaddrinfo(list); };
  std::vector<std::string> hosts;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    SocketAddress address;
    std::memcpy(address.data(), entry->ai_addr, entry->ai_addrlen);
    std::string text = address.ToAddr().Host();
    if (std::ranges::find(hosts, text) == hosts.end()) hosts.push_back(std::move(text));
  }
  return hosts;
}

class Lookups {
 public:
  static Lookups& Get() {
    static auto* const lookups = new Lookups();
    return *lookups;
  }

  void SetResolver(Resolver resolver) {
    auto shared = resolver ? std::make_shared<Resolver>(std::move(resolver)) : nullptr;
    const std::scoped_lock lock(mutex_);
    resolver_.swap(shared);
  }

  Answer Ask(const Context& ctx, const std::string& host) {
    std::shared_ptr<Lookup> lookup = Find(host);
    if (lookup == nullptr) {
      // The caller waits for the slot, so that giving up leaves nothing queued.
      if (!slots_.Acquire(ctx, 1).ok()) return detail::ContextError(ctx.Err());
      lookup = Start(host);
    }
    if (Select(Recv(lookup->done), Recv(ctx.Done())) == 1) return detail::ContextError(ctx.Err());
    return lookup->answer;
  }

 private:
  struct Lookup {
    Chan<> done;
    Answer answer;  // Written before `done` is closed.
  };

  std::shared_ptr<Lookup> Find(const std::string& host) {
    const std::scoped_lock lock(mutex_);
    const auto found = running_.find(host);
    return found != running_.end() ? found->second : nullptr;
  }

  // Takes over the caller's slot.
  std::shared_ptr<Lookup> Start(const std::string& host) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Lookup>& lookup = running_[host];
    if (lookup != nullptr) {
      slots_.Release(1);
      return lookup;
    }
    lookup = std::make_shared<Lookup>();
    auto run = [this, host, lookup, resolver = resolver_] {
      lookup->answer = Blocking([&] { return resolver ? (*resolver)(host) : AskSystem(host); });
      if (lookup->answer.ok() && lookup->answer->empty()) lookup->answer = NoSuchHost();
      {
        const std::scoped_lock relock(mutex_);
        running_.erase(host);
      }
      slots_.Release(1);
      lookup->done.Close();
    };
    const detail::SpawnOptions options{
        .name = "net.LookupHost", .stack_size = kLookupStackSize, .internal = true};
    detail::Launch<decltype(run)>(&options, std::source_location::current(), std::move(run));
    return lookup;
  }

  Semaphore slots_{kMaxConcurrentLookups};
  Mutex mutex_;
  // Under mutex_.
  std::shared_ptr<Resolver> resolver_;
  std::map<std::string, std::shared_ptr<Lookup>> running_;
};

bool CanBeHost(const std::string& name) {
  return !name.empty() && name.size() <= kMaxHostSize &&
         std::ranges::none_of(name, [](unsigned char c) { return c <= ' ' || c == ':'; });
}

}  // namespace

void SetResolver(Resolver resolver) { Lookups::Get().SetResolver(std::move(resolver)); }

Answer LookupHost(const Context& ctx, std::string_view host) {
  const absl::string_view bare = absl::StripAsciiWhitespace(detail::ToAbsl(host));
  if (SocketAddress::ParseIp(detail::ToStd(bare), 0)) return std::vector{std::string(bare)};
  const std::string name = absl::AsciiStrToLower(bare);
  Answer answer = NoSuchHost();
  if (const absl::Status ended = ctx.Err(); !ended.ok()) {
    answer = detail::ContextError(ended);
  } else if (CanBeHost(name)) {
    answer = Lookups::Get().Ask(ctx, name);
  }
  if (answer.ok()) return answer;
  return detail::Prefixed(absl::StrCat("lookup ", absl::Utf8SafeCHexEscape(bare)), answer.status());
}

}  // namespace goro::net
