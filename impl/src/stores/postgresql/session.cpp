#include "stores/postgresql/session.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/trim.hpp>

#include "common/completion.hpp"

namespace fencepost::detail::postgresql {
namespace {

using owned_link = std::unique_ptr<PGconn, libpq_deleter>;
using boost::asio::posix::descriptor_base;

std::string one_line(const char* message) {
  std::string text = message == nullptr ? "" : message;
  std::erase(text, '\t');
  std::ranges::replace(text, '\n', ' ');
  return "PostgreSQL: " + boost::trim_copy(text);
}

// A statement that fails is rolled back, unless what failed was the connection or the server.
store_error statement_error(const PGresult& failure) {
  const char* const field = PQresultErrorField(&failure, PG_DIAG_SQLSTATE);
  const std::string_view state = field == nullptr ? "08" : field;
  const auto among = [&](auto... classes) { return (state.starts_with(classes) || ...); };
  const char* const primary = PQresultErrorField(&failure, PG_DIAG_MESSAGE_PRIMARY);
  store_error error{store_fault::refused, one_line(primary != nullptr ? primary : PQresultErrorMessage(&failure))};
  if (among("25006", "40", "53", "55", "57014")) error.fault = store_fault::not_applied;
  if (among("08", "40003", "57P", "58", "XX")) error.fault = store_fault::unknown;
  return error;
}

// libpq gives no SQLSTATE for a failure to connect.
store_result<owned_link> connect_blocking(const std::string& url, duration timeout) {
  const std::string seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(timeout).count());
  // What the URL says overrides what stands before it.
  const std::array<const char*, 5> keys{"connect_timeout", "target_session_attrs", "fallback_application_name",
                                        "dbname"};
  const std::array<const char*, 5> values{seconds.c_str(), "read-write", "fencepost", url.c_str()};
  owned_link link{PQconnectdbParams(keys.data(), values.data(), 1)};
  if (PQstatus(link.get()) == CONNECTION_OK && PQsetnonblocking(link.get(), 1) == 0) {
    PQsetNoticeReceiver(link.get(), [](void* /*nothing*/, const PGresult* /*notice*/) {}, nullptr);
    return link;
  }
  store_error error{store_fault::not_applied, one_line(PQerrorMessage(link.get()))};
  for (const char* lasting : {"authentication", "password", "certificate", "does not exist", "pg_hba", "invalid"}) {
    if (error.message.find(lasting) != std::string::npos) error.fault = store_fault::refused;
  }
  return error;
}

}  // namespace

session::session(const boost::asio::any_io_executor& executor, owned_link link)
    : link_{std::move(link)}, socket_{executor, PQsocket(link_.get())} {}

awaitable<store_result<std::shared_ptr<session>>> session::open(settings& where, deadline by) {
  const birth began;
  auto connecting = where.threads.run<owned_link>(
      [url = where.url, timeout = where.command_timeout] { return connect_blocking(url, timeout); }, by);
  auto link = co_await std::move(connecting);
  if (!link) co_return link.error();
  if (began.inherited()) {
    abandon_inherited(std::move(*link));  // Closing it would say goodbye for the parent.
    co_return began_before_fork();
  }
  co_return std::make_shared<session>(where.executor, std::move(*link));
}

store_error session::broken() const { return {store_fault::unknown, one_line(PQerrorMessage(link_.get()))}; }

awaitable<bool> session::wait(descriptor_base::wait_type event, deadline by) {
  const auto start = [&](auto handler) { socket_.async_wait(event, std::move(handler)); };
  const auto ready = co_await completion_of<std::monostate>(nullptr, by, start);
  if (!ready) socket_.cancel();
  co_return ready.has_value();
}

awaitable<store_result<result>> session::query(const char* sql, const std::vector<parameter>& parameters, deadline by) {
  std::vector<const char*> values;
  std::vector<int> sizes;
  std::vector<int> formats;
  for (const parameter& each : parameters) {
    values.push_back(each.value.c_str());
    sizes.push_back(static_cast<int>(each.value.size()));
    formats.push_back(each.bytes ? 1 : 0);
  }
  PGconn* const link = link_.get();
  const auto count = static_cast<int>(values.size());
  if (PQsendQueryParams(link, sql, count, nullptr, values.data(), sizes.data(), formats.data(), 0) != 1) {
    co_return broken();
  }
  // The commit comes after the rows, and can still fail, so the answer is the last result.
  for (result last;;) {
    const int unsent = PQflush(link);
    if (unsent < 0) co_return broken();
    if (unsent == 0 && PQisBusy(link) == 0) {
      result next{PQgetResult(link)};
      if (!next) co_return last;
      if (PQresultStatus(next.get()) == PGRES_FATAL_ERROR) co_return statement_error(*next);
      last = std::move(next);
      continue;
    }
    const bool ready = co_await wait(unsent > 0 ? descriptor_base::wait_write : descriptor_base::wait_read, by);
    if (!ready) co_return store_error{store_fault::unknown, "PostgreSQL did not answer in time"};
    if (PQconsumeInput(link) != 1) co_return broken();
  }
}

awaitable<store_result<std::vector<std::string>>> session::notifications(deadline by) {
  std::vector<std::string> payloads;
  for (bool ready = true; ready; ready = co_await wait(descriptor_base::wait_read, by)) {
    if (PQconsumeInput(link_.get()) != 1) co_return broken();
    while (const std::unique_ptr<PGnotify, void (*)(void*)> next{PQnotifies(link_.get()), PQfreemem}) {
      payloads.emplace_back(next->extra);
    }
    if (!payloads.empty()) break;
  }
  co_return payloads;
}

}  // namespace fencepost::detail::postgresql
