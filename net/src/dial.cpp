// Connects to one address, and races the addresses of a name (RFC 8305).
#include "goro/net/dial.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "goro/chan.hpp"
#include "goro/context.hpp"
#include "goro/select.hpp"
#include "goro/wait_group.hpp"
#include "network.hpp"
#include "socket.hpp"
#include "socket_address.hpp"
#include "socket_conn.hpp"

namespace goro::net {
namespace {

using detail::Network;
using detail::SocketConn;
using detail::SystemError;

constexpr std::chrono::milliseconds kHeadStart{300};
constexpr std::chrono::milliseconds kFullQueuePause{5};

// What is the same for each address of one Dial.
struct Plan {
  Network network;
  Addr local;  // May be none.
  const DialOptions& options;
};

// Returns 0 once connected, EINPROGRESS while connecting, or the failure. Calling connect again
// reports how the first call is doing, so no event is taken on trust.
int TryConnect(int fd, SocketAddress& address) {
  if (connect(fd, address.data(), address.size()) == 0 || errno == EISCONN) return 0;
  const bool queue_full = errno == EAGAIN && address.data()->sa_family == AF_UNIX;
  return errno == EALREADY || errno == EINTR || queue_full ? EINPROGRESS : errno;
}

// Parks until `conn` has connected. Returns an error as IoResult has it.
int AwaitConnection(const Context& ctx, const Conn& conn, SocketAddress& address) {
  const SocketConn& impl = *conn.As<SocketConn>();
  detail::Direction::Turn turn(impl.descriptor().writing());
  const auto stop = AfterFunc(ctx, [conn] { conn.SetDeadline(TimePoint::min()).IgnoreError(); });
  int error = EINPROGRESS;
  while (error == EINPROGRESS) {
    // A Unix listener with a full queue refuses for now, and raises no event when it has room.
    const bool polls = impl.socket().network.family == AF_UNIX;
    turn.Pause(polls ? kFullQueuePause : std::chrono::milliseconds::max());
    error = ctx.Err().ok() ? TryConnect(impl.descriptor().fd(), address) : detail::kDeadlineError;
  }
  return stop() || ctx.Err().ok() ? error : detail::kDeadlineError;
}

absl::StatusOr<Conn> Connect(const Context& ctx, const Plan& plan, const Addr& remote) {
  if (absl::Status ended = ctx.Err(); !ended.ok()) return detail::ContextError(ended);
  const int family = SocketAddress::FamilyOf(remote);
  absl::StatusOr<detail::OwnedFd> fd = detail::NewSocket(plan.network, family);
  if (!fd.ok()) return fd.status();
  if (plan.options.control) {
    if (absl::Status status = plan.options.control(fd->get()); !status.ok()) return status;
  }
  if (plan.local) {
    const bool any = SocketAddress::IsWildcard(plan.local);
    SocketAddress local(any ? SocketAddress::Wildcard(family, plan.local.Port()) : plan.local,
                        family);
    if (bind(fd->get(), local.data(), local.size()) != 0) return SystemError("bind", errno);
  }

  SocketAddress address(remote, family);
  int error = TryConnect(fd->get(), address);
  // On this machine the handshake is over by now.
  if (error == EINPROGRESS) error = TryConnect(fd->get(), address);
  if (error != 0 && error != EINPROGRESS) return SystemError("connect", error);
  absl::StatusOr<detail::Socket> socket =
      detail::Socket::Open(*std::move(fd), plan.network, remote);
  if (!socket.ok()) return socket.status();
  // If nobody listens on a port that the kernel may also pick as ours, TCP connects to itself.
  if (plan.network.is_tcp() && socket->local == remote) return SystemError("connect", ECONNREFUSED);
  Conn conn = Conn::Make<SocketConn>(*std::move(socket), plan.network.is_tcp());
  if (error != 0) error = AwaitConnection(ctx, conn, address);
  if (error == 0) return conn;
  conn.Close().IgnoreError();
  return error == detail::kDeadlineError ? detail::ContextError(ctx.Err())
                                         : SystemError("connect", error);
}

absl::StatusOr<Conn> DialOne(const Context& ctx, const Plan& plan, const Addr& remote) {
  absl::StatusOr<Conn> conn = Connect(ctx, plan, remote);
  if (conn.ok()) return conn;
  return detail::OperationError("dial", plan.network.name, plan.local, remote, conn.status());
}

absl::StatusOr<Conn> DialFirst(const Context& parent, const Plan& plan,
                               const std::vector<Addr>& remotes) {
  const CancelContext race = WithCancel(parent);
  std::vector<absl::StatusOr<Conn>> results(remotes.size());
  const Chan<size_t> finished(remotes.size());
  WaitGroup attempts;
  std::optional<size_t> latest;
  for (size_t started = 0, ended = 0; ended < remotes.size();) {
    if (started < remotes.size()) {
      attempts.Go([&, index = started++] {
        results[index] = DialOne(race.ctx, plan, remotes[index]);
        finished.Send(index);
      });
      if (Select(Recv(finished, &latest), Timeout(kHeadStart)) == 1) continue;
    } else {
      latest = finished.Recv();
    }
    ++ended;
    if (results[latest.value_or(0)].ok() || !parent.Err().ok()) break;
  }
  race.cancel();
  attempts.Wait();
  const absl::StatusOr<Conn>& last = results[latest.value_or(0)];
  if (last.ok()) return last;
  if (const absl::Status ended = parent.Err(); !ended.ok()) {
    return detail::OperationError("dial", plan.network.name, plan.local, remotes.front(),
                                  detail::ContextError(ended));
  }
  return results.front();
}

// The addresses to try, in order.
std::vector<Addr> Candidates(const Plan& plan, std::vector<Addr> addrs) {
  if (addrs.size() == 1 && SocketAddress::IsWildcard(addrs[0])) {
    const int family = SocketAddress::FamilyOf(addrs[0]);
    const int port = addrs[0].Port();
    addrs = {SocketAddress::Loopback(family, port)};
    // A listener on both families calls itself [::], even where ::1 is switched off.
    if (family == AF_INET6 && plan.network.family == AF_UNSPEC) {
      addrs.push_back(SocketAddress::Loopback(AF_INET, port));
    }
  }
  if (plan.local && !SocketAddress::IsWildcard(plan.local)) {
    std::erase_if(addrs, [&](const Addr& addr) {
      return SocketAddress::FamilyOf(addr) != SocketAddress::FamilyOf(plan.local);
    });
  }
  // UDP connects to anything, so it starts where ListenPacket would be.
  int wanted = plan.network.type == SOCK_DGRAM ? AF_INET : AF_UNSPEC;
  for (auto place = addrs.begin(); place != addrs.end(); ++place) {
    const auto next = std::ranges::find(place, addrs.end(), wanted, &SocketAddress::FamilyOf);
    if (next != addrs.end()) std::rotate(place, next, next + 1);
    wanted = SocketAddress::FamilyOf(*place) == AF_INET ? AF_INET6 : AF_INET;
  }
  return addrs;
}

}  // namespace

absl::StatusOr<Conn> DialContext(const Context& ctx, std::string_view network,
                                 std::string_view address, const DialOptions& options) {
  const absl::StatusOr<Network> parsed = detail::ParseNetwork(network);
  if (!parsed.ok()) return detail::Prefixed("dial", parsed.status());
  const auto fail = [&](const absl::Status& cause) {
    return detail::OperationError("dial", parsed->name, {}, {}, cause);
  };
  if (address.empty()) return fail(absl::InvalidArgumentError("missing address"));
  Plan plan{.network = *parsed, .local = {}, .options = options};
  if (!options.local_address.empty()) {
    absl::StatusOr<Addr> local = detail::ResolveOne(ctx, *parsed, options.local_address);
    if (!local.ok()) return fail(local.status());
    plan.local = *std::move(local);
  }
  absl::StatusOr<std::vector<Addr>> resolved = detail::Resolve(ctx, *parsed, address);
  if (!resolved.ok()) return fail(resolved.status());
  const std::vector<Addr> remotes = Candidates(plan, *std::move(resolved));
  if (remotes.empty())
    return fail(absl::InvalidArgumentError("no address of the local one's family"));
  return remotes.size() == 1 ? DialOne(ctx, plan, remotes[0]) : DialFirst(ctx, plan, remotes);
}

absl::StatusOr<Conn> Dial(std::string_view network, std::string_view address) {
  return DialContext(Background(), network, address);
}

absl::StatusOr<Conn> DialTimeout(std::string_view network, std::string_view address,
                                 detail::Duration timeout) {
  const CancelContext limited = WithTimeout(Background(), timeout);
  absl::StatusOr<Conn> conn = DialContext(limited.ctx, network, address);
  limited.cancel();
  return conn;
}

}  // namespace goro::net
