#pragma once

#include <libpq-fe.h>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <vector>

#include "common/fork.hpp"
#include "common/offload.hpp"

namespace fencepost::detail::postgresql {

struct libpq_deleter {
  void operator()(PGconn* link) const { PQfinish(link); }
  void operator()(PGresult* rows) const { PQclear(rows); }
};
using result = std::unique_ptr<PGresult, libpq_deleter>;

struct settings {
  boost::asio::any_io_executor executor;
  std::string url;
  duration command_timeout;
  offload threads{"PostgreSQL", 4};
};

/// A statement's parameter: bytes for a `bytea`, and otherwise text.
struct parameter {
  std::string value;
  bool bytes = false;
};

/// One connection, used by one coroutine at a time through libpq's non-blocking calls.
class session {
 public:
  session(const boost::asio::any_io_executor& executor, std::unique_ptr<PGconn, libpq_deleter> link);
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session() { socket_.release(); }

  /// Connects on another thread, since libpq blocks to look up names.
  static awaitable<store_result<std::shared_ptr<session>>> open(settings& where, deadline by);

  /// After an error or a cancellation, the session must not be used again.
  awaitable<store_result<result>> query(const char* sql, const std::vector<parameter>& parameters, deadline by);

  /// The payloads of the notifications that came, as soon as there are any, and none at the deadline.
  awaitable<store_result<std::vector<std::string>>> notifications(deadline by);

 private:
  /// Says whether the socket became ready in time.
  awaitable<bool> wait(boost::asio::posix::descriptor_base::wait_type event, deadline by);
  [[nodiscard]] store_error broken() const;

  std::unique_ptr<PGconn, libpq_deleter> link_;
  boost::asio::posix::stream_descriptor socket_;
  private_socket kept_private_{socket_.native_handle()};
};

}  // namespace fencepost::detail::postgresql
