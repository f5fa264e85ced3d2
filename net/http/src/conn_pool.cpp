// Dials connections, and keeps the idle ones.
#include "conn_pool.hpp"

#include <poll.h>

#include <algorithm>
#include <iterator>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "deadline.hpp"

namespace goro::http::detail {
namespace {

// Whether the server has closed an idle connection, or sent something on it such as a 408. This
// asks the kernel, since the poller may not have looked yet and a POST cannot be repeated.
bool IsStale(const net::Conn& conn) {
  pollfd probe{.fd = -1, .events = POLLIN, .revents = 0};
  conn.Control([&probe](int fd) {
        probe.fd = fd;
        poll(&probe, 1, 0);
        return absl::OkStatus();
      })
      .IgnoreError();
  return probe.revents != 0 || conn.HungUp();
}

}  // namespace

net::Conn ConnPool::Pop(const std::string& origin) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(idle_, origin, &Idle::origin);
  if (found == idle_.end()) return nullptr;
  net::Conn conn = found->conn;
  idle_.erase(found);
  return conn;
}

net::Conn ConnPool::Take(const std::string& origin) {
  while (net::Conn conn = Pop(origin)) {
    conn.OnHangup(nullptr);
    if (!IsStale(conn)) return conn;
    conn.Close().IgnoreError();
  }
  return nullptr;
}

void ConnPool::Put(const std::string& origin, const net::Conn& conn) {
  const TimePoint expiry = DeadlineIn(options_.idle_timeout);
  net::Conn surplus = conn;
  {
    const std::scoped_lock lock(mutex_);
    if (idle_.size() < options_.max_idle_per_host ||
        std::cmp_less(std::ranges::count(idle_, origin, &Idle::origin),
                      options_.max_idle_per_host)) {
      surplus = nullptr;
      idle_.push_front({origin, conn, expiry == TimePoint{} ? TimePoint::max() : expiry});
      conn.OnHangup([weak = weak_from_this()] {
        if (const auto pool = weak.lock()) pool->Sweep();
      });
      if (idle_.size() > options_.max_idle) {
        surplus = idle_.back().conn;
        idle_.pop_back();
      }
      if (!timer_) ArmTimer();
    }
  }
  if (surplus) surplus.Close().IgnoreError();
}

// `mutex_` is held.
void ConnPool::ArmTimer() {
  if (timer_) std::exchange(timer_, {}).Stop();
  if (idle_.empty() || !options_.idle_timeout.positive()) return;
  timer_ = AfterFunc(idle_.back().expiry - Now(), [weak = weak_from_this()] {
    if (const auto pool = weak.lock()) pool->Sweep();
  });
}

void ConnPool::Sweep() {
  std::list<Idle> stale;
  {
    const std::scoped_lock lock(mutex_);
    const TimePoint now = Now();
    for (auto next = idle_.begin(); next != idle_.end();) {
      const auto idle = next++;
      if (idle->expiry <= now || idle->conn.HungUp()) stale.splice(stale.end(), idle_, idle);
    }
    ArmTimer();
  }
  for (const Idle& idle : stale) idle.conn.Close().IgnoreError();
}

void ConnPool::CloseIdle() {
  std::list<Idle> all;
  {
    const std::scoped_lock lock(mutex_);
    all.swap(idle_);
    ArmTimer();
  }
  for (const Idle& idle : all) {
    idle.conn.OnHangup(nullptr);
    idle.conn.Close().IgnoreError();
  }
}

absl::StatusOr<net::Conn> ConnPool::Dial(const Context& ctx, const UrlParts& url) {
  const CancelContext limited =
      options_.dial_timeout.positive() ? WithTimeout(ctx, options_.dial_timeout) : WithCancel(ctx);
  const absl::Cleanup release = limited.cancel;
  absl::StatusOr<net::Conn> conn = options_.dial
                                       ? options_.dial(limited.ctx, url.address)
                                       : net::DialContext(limited.ctx, "tcp", url.address);
  return conn.ok() && url.secure ? Secure(limited.ctx, *conn, url) : conn;
}

absl::StatusOr<net::Conn> ConnPool::Secure(const Context& ctx, const net::Conn& conn,
                                           const UrlParts& url) {
  std::unique_lock lock(tls_mutex_);
  if (!tls_) {
    tls::Config config = options_.tls;
    if (config.alpn.empty()) config.alpn = {"http/1.1"};
    absl::StatusOr<tls::LoadedConfig> loaded = tls::LoadedConfig::Load(config);
    if (!loaded.ok()) return loaded.status();
    tls_ = *std::move(loaded);
  }
  const tls::LoadedConfig config = *tls_;
  lock.unlock();
  absl::StatusOr<net::Conn> secure = tls::Client(conn, config, url.host);
  if (!secure.ok()) return secure;
  if (absl::Status status = tls::Handshake(ctx, *secure); !status.ok()) return status;
  return secure;
}

}  // namespace goro::http::detail
