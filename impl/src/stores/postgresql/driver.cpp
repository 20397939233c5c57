#include <fmt/format.h>

#include <fencepost/cache/codec.hpp>

#include "common/pool.hpp"
#include "common/require.hpp"
#include "stores/document/locks.hpp"
#include "stores/document/records.hpp"
#include "stores/drivers.hpp"
#include "stores/postgresql/listener.hpp"

namespace fencepost::detail {
namespace postgresql {
namespace {

using documents::change;
using documents::reading;
using documents::store_time;

// A commit that was not flushed could give a token twice. Two clients may race to make the table.
constexpr const char* set_up_sql = R"sql(
DO $$ BEGIN
  IF current_setting('synchronous_commit') = 'off' THEN SET synchronous_commit = on; END IF;
  IF to_regclass('fencepost') IS NULL THEN
    CREATE TABLE fencepost (
      hash bytea PRIMARY KEY, id bytea NOT NULL, version integer NOT NULL, etag text NOT NULL, owner text NOT NULL,
      token bigint NOT NULL, since_us bigint NOT NULL, length_us bigint NOT NULL, body bytea NOT NULL);
  END IF;
EXCEPTION WHEN duplicate_table OR duplicate_object OR unique_violation THEN
  IF current_setting('synchronous_commit') = 'off' THEN SET synchronous_commit = on; END IF;
END $$)sql";

// An id can be longer than an index allows, so its hash is the key.
constexpr const char* get_sql = R"sql(
SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, version, etag, owner, token, since_us, length_us, body
FROM (SELECT) AS always LEFT JOIN fencepost ON hash = sha256($1))sql";

constexpr const char* insert_sql = R"sql(
INSERT INTO fencepost (hash, id, version, etag, owner, token, since_us, length_us, body)
VALUES (sha256($1), $1, 1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING 1)sql";

constexpr const char* replace_sql = R"sql(
UPDATE fencepost SET etag = $2, owner = $3, token = $4, since_us = $5, length_us = $6, body = $7
WHERE hash = sha256($1) AND etag = $8
RETURNING (SELECT count(pg_notify('fencepost', payload)) FROM unnest(string_to_array($9, E'\n')) AS payload))sql";

constexpr const char* remove_sql = "DELETE FROM fencepost WHERE hash = sha256($1) AND etag = $2 RETURNING 1";

store_result<reading> reading_in(const PGresult& row) {
  const auto text = [&](int column) { return PQgetvalue(&row, 0, column); };
  const auto number = [&](int column) { return codec<std::int64_t>::decode(text(column)).value_or(0); };
  if (number(1) > documents::format_version) return documents::newer_format();
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, void (*)(void*)> body{
      PQunescapeBytea(reinterpret_cast<const unsigned char*>(text(7)), &size), PQfreemem};
  return reading{{text(3), number(4), store_time{number(5)}, store_time{number(6)}, {body.get(), body.get() + size}},
                 text(2),
                 store_time{number(0)}};
}

class table final : public documents::driver {
 public:
  explicit table(std::shared_ptr<settings> where) : where_{std::move(where)} {}

  awaitable<store_result<std::vector<reading>>> get(std::span<const std::string> ids, deadline by) override {
    std::vector<reading> found;
    for (const std::string& id : ids) {
      std::vector<parameter> key(1);
      key[0] = {id, true};
      const auto row = co_await execute(get_sql, std::move(key), by);
      if (!row) co_return row.error();
      store_result<reading> seen = reading_in(**row);
      if (!seen) co_return seen.error();
      found.push_back(std::move(*seen));
    }
    co_return found;
  }

  awaitable<store_result<bool>> put(const std::string& id, const std::string& etag, const change& wanted,
                                    deadline by) override {
    if (!wanted.next) return changes(execute(remove_sql, {{id, true}, {etag}}, by));
    const documents::document& next = *wanted.next;
    std::vector<parameter> fields{{id, true},
                                  {new_etag()},
                                  {next.owner},
                                  {std::to_string(next.token)},
                                  {std::to_string(next.since.count())},
                                  {std::to_string(next.length.count())},
                                  {next.body, true}};
    if (etag.empty()) return changes(execute(insert_sql, std::move(fields), by));
    fields.push_back({etag});
    std::vector<std::string> payloads;
    payloads.reserve(wanted.wake.size());
    for (const auto& [owner, after] : wanted.wake) {
      payloads.push_back(fmt::format("{} {}", std::chrono::ceil<store_time>(after).count(), owner));
    }
    fields.push_back({fmt::to_string(fmt::join(payloads, "\n"))});
    return changes(execute(replace_sql, std::move(fields), by));
  }

  [[nodiscard]] bool wakes() const override { return true; }
  void listen() override { listener_->start(); }
  std::shared_ptr<void> watch(const owner_id& owner, const std::function<void(duration)>& wake) override {
    return listener_->watch(owner, wake);
  }

 private:
  static awaitable<store_result<bool>> changes(awaitable<store_result<result>> statement) {
    const auto rows = co_await std::move(statement);
    if (!rows) co_return rows.error();
    co_return PQntuples(rows->get()) == 1;
  }

  [[nodiscard]] deadline limit(deadline by) const { return std::min(by, deadline_after(where_->command_timeout)); }

  awaitable<store_result<std::shared_ptr<session>>> connect(deadline by) {
    const std::vector<parameter> none;
    const auto opened = co_await session::open(*where_, by);
    store_result<result> ready;
    if (opened) ready = co_await (*opened)->query(set_up_sql, none, limit(by));
    if (opened && ready) co_return opened;
    const store_error error = opened ? ready.error() : opened.error();
    co_return store_error{error.fault == store_fault::refused ? error.fault : store_fault::not_applied, error.message};
  }

  awaitable<store_result<result>> execute(const char* sql, std::vector<parameter> parameters, deadline by) {
    const auto turn = co_await pool<session>::take(sessions_, by);
    if (!turn || steady_now() >= by)
      co_return store_error{store_fault::not_applied, "PostgreSQL did not answer in time"};
    if (!turn->link) {
      const auto opened = co_await connect(by);
      if (!opened) co_return opened.error();
      if (turn->taken.inherited()) co_return began_before_fork();
      turn->link = *opened;
    }
    auto rows = co_await turn->link->query(sql, parameters, limit(by));
    turn->keep = rows.has_value();
    if (!rows) sessions_->close_idle();
    co_return rows;
  }

  std::shared_ptr<settings> where_;
  std::shared_ptr<pool<session>> sessions_ = std::make_shared<pool<session>>(4);
  std::shared_ptr<listener> listener_ = std::make_shared<listener>(where_);
};

}  // namespace
}  // namespace postgresql

void open_postgresql(store& opened, std::string_view url, const store_options& options) {
  const std::shared_ptr<postgresql::settings> where{
      new postgresql::settings{opened.executor, std::string{url}, options.command_timeout}};
  // libpq's own message would quote the URL.
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed{
      PQconninfoParse(where->url.c_str(), nullptr), PQconninfoFree};
  require(parsed != nullptr, "the store URL", "is malformed, or has a parameter that libpq does not know");
  const auto table = std::make_shared<postgresql::table>(where);
  opened.locks = std::make_shared<documents::locks>(table);
  opened.records = std::make_shared<documents::records>(table);
}

}  // namespace fencepost::detail
