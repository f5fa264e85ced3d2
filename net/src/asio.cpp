// The thread that drives Asio, and the parts of the bridge that are not templates.
#include "goro/net/asio.hpp"

#include <pthread.h>

#include <boost/asio/error.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/system/system_error.hpp>
#include <chrono>
#include <string>
#include <thread>

#include "goro/detail/idle_thread.hpp"
#include "goro/detail/park.hpp"
#include "goro/net/errors.hpp"
#include "goro/panic.hpp"

namespace asio = boost::asio;
using boost::system::error_code;

namespace goro::detail {

void ThrowIfSet(const error_code& error) {
  if (error) throw boost::system::system_error(error);
}

void ThrowIfSet(const std::exception_ptr& exception) {
  if (exception) std::rethrow_exception(exception);
}

void ThrowOperationAborted() { throw boost::system::system_error(asio::error::operation_aborted); }

void AsioEvent::Set() {
  Section section(lock_);
  set_ = true;
  section.UnlockAndWake(waiter_);
}

void AsioEvent::Wait() {
  Section section(lock_);
  if (set_) return;
  waiter_ = section.self();
  section.UnlockAndPark(WaitReason::kAsio);
}

}  // namespace goro::detail

namespace goro::net {
namespace {

constexpr std::chrono::seconds kTeardownTime{5};
constexpr std::chrono::milliseconds kIdleReportPeriod{200};

error_code ToErrorCode(const absl::Status& status) {
  if (status.ok()) return {};
  if (const int error = Errno(status)) return {error, boost::system::system_category()};
  if (absl::IsDeadlineExceeded(status)) return asio::error::timed_out;
  if (absl::IsCancelled(status)) return asio::error::operation_aborted;
  if (absl::IsUnavailable(status)) return asio::error::connection_reset;
  return make_error_code(boost::system::errc::protocol_error);
}

void Drive(asio::io_context& context) {
  pthread_setname_np(pthread_self(), "goro-asio");
  try {
    while (true) {
      const TimePoint start = Now();
      auto work = asio::make_work_guard(context);
      context.restart();  // Somebody may stop it through the executor, but it is not theirs alone.
      const size_t handlers = context.run_for(kIdleReportPeriod);
      context.restart();
      work.reset();  // This stops it if no operation is outstanding.
      if (handlers == 0 && context.stopped()) detail::ReportThreadIdle(start);
    }
  } catch (const std::exception& exception) {
    detail::Fatal(std::string("exception in a handler on net::AsioExecutor: ") + exception.what());
  }
}

}  // namespace

asio::io_context::executor_type AsioExecutor() {
  // Never destroyed, like the runtime: goroutines may hold I/O objects when the process ends.
  static asio::io_context* const context = [] {
    auto fresh = std::make_unique<asio::io_context>();
    std::thread(Drive, std::ref(*fresh)).detach();
    return fresh.release();
  }();
  return context->get_executor();
}

size_t AsioStream::Read(std::span<char> buffer, error_code& error) {
  const absl::StatusOr<size_t> count = conn_.Read(buffer);
  error = count.ok() && *count == 0 ? error_code(asio::error::eof) : ToErrorCode(count.status());
  return count.value_or(0);
}

size_t AsioStream::Write(std::span<const std::string_view> pieces, error_code& error) {
  size_t written = 0;
  error = pieces.empty() ? error_code() : ToErrorCode(conn_.WriteBuffers(pieces, &written));
  return written;
}

void teardown(boost::beast::role_type role, AsioStream& stream, error_code& error) {
  const Conn& conn = stream.conn();
  conn.SetDeadline(Now() + kTeardownTime).IgnoreError();
  if (role == boost::beast::role_type::server) conn.CloseWrite().IgnoreError();
  // Closing with bytes unread would reset the connection, and could destroy our close frame.
  std::array<char, 512> ignored{};
  while (conn.Read(ignored).value_or(0) > 0) {
  }
  error = ToErrorCode(conn.Close());
}

void beast_close_socket(AsioStream& stream) { stream.conn().Close().IgnoreError(); }

}  // namespace goro::net
