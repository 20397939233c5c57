#include "stores/memory/records.hpp"

#include "common/require.hpp"
#include "common/wakeup.hpp"
#include "stores/rules/record_rules.hpp"

namespace fencepost::detail::memory {
namespace {

duration time_left_of(const table::row& row, deadline now) {
  return row.expires == deadline::max() ? forever : row.expires - now;
}

std::optional<record_state> state_of(const table::row* row, deadline now) {
  if (row == nullptr) return std::nullopt;
  return record_state{row->written, !row->value.empty(), time_left_of(*row, now)};
}

}  // namespace

// Shared records are tiny, but there may be one for each tag, so they get a bound of their own.
records::records(const memory_limits& limits)
    : ordinary_{limits}, shared_{{.entries = std::max<std::size_t>(limits.entries, 1024), .bytes = SIZE_MAX}} {
  require(limits.entries > 0, "memory.entries", "must be positive");
  require(limits.bytes > 0, "memory.bytes", "must be positive");
}

std::optional<record> records::answer(const record_query& query, deadline now) {
  table& rows = query.shared ? shared_ : ordinary_;
  table::row* const row = rows.find(query.key, now);
  const read_effect effect = effect_of(query, state_of(row, now));
  if (effect.claims) {
    rows.sweep(now);
    rows.put({.key = query.key, .written = query.fresh, .expires = deadline_after(query.lifetime)});
    return record{.written = query.fresh, .time_left = query.lifetime};
  }
  if (row == nullptr) return std::nullopt;
  if (query.mode == read_mode::claim) rows.use(*row);
  if (effect.time_left) row->expires = deadline_after(*effect.time_left);
  return record{row->value, row->written, time_left_of(*row, now)};
}

awaitable<store_result<std::vector<std::optional<record>>>> records::read(const std::vector<record_query>& queries,
                                                                          deadline /*by*/) {
  std::vector<std::optional<record>> found;
  found.reserve(queries.size());
  std::unique_lock lock{mutex_};
  const deadline now = steady_now();
  for (const record_query& query : queries) found.push_back(answer(query, now));
  lock.unlock();
  if (yields_.due()) co_await yield_now();
  co_return found;
}

awaitable<store_result<bool>> records::write(const record_write& change, deadline /*by*/) {
  std::unique_lock lock{mutex_};
  const deadline now = steady_now();
  const write_effect effect = effect_of(change, state_of(ordinary_.find(change.key, now), now));
  // A value too large to keep counts as written and evicted at once.
  if (effect == write_effect::made)
    ordinary_.put({change.key, change.value, change.fresh, deadline_after(change.lifetime)});
  lock.unlock();
  if (yields_.due()) co_await yield_now();
  co_return effect != write_effect::refused;
}

awaitable<store_result<bool>> records::erase(const std::string& key, deadline /*by*/) {
  std::unique_lock lock{mutex_};
  const deadline now = steady_now();
  table& rows = shared_.find(key, now) != nullptr ? shared_ : ordinary_;
  const bool existed = rows.find(key, now) != nullptr && rows.erase(key);
  lock.unlock();
  if (yields_.due()) co_await yield_now();
  co_return existed;
}

}  // namespace fencepost::detail::memory
