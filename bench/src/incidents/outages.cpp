#include "incidents/incidents.hpp"
#include "incidents/support.hpp"

namespace fencepost::bench {
namespace {

constexpr duration database_time = 1ms;

awaitable<std::string> query_database() {
  co_await sleep_for(database_time);
  co_return "row";
}

/// The usual way to use a cache: ask the store, with a timeout and retries, and let its errors through.
awaitable<bool> read_with_retries(const store& where, const retry_policy& retry, std::string key) {
  const std::vector<record_query> query{{.key = std::move(key)}};
  const auto attempt = [&]() -> awaitable<void> { (co_await where.cache->read(query, deadline::max())).value(); };
  co_await retry.call(attempt);
  co_await query_database();
  co_return false;
}

awaitable<bool> read_failing_open(const cache<std::string>& rows, std::string key) {
  const auto row = co_await rows.get(std::move(key), query_database);
  if (!row) throw std::runtime_error{"no row"};
  co_return row.status == cache_status::hit;
}

}  // namespace

figures hanging_redis(bool fails_open) {
  constexpr std::int64_t rate = 4000;
  constexpr std::int64_t seconds = 30;
  figures seen{{"failed_reads", 0}, {"longest_wait_ms", 0}, {"most_waiting", 0}};
  double waiting = 0;
  bool open = false;
  sim::world world;
  const sim::redis_server redis{world};
  world.inject({.kind = sim::fault_kind::hanging_outage, .node = "redis", .at = 1s, .length = 20s});
  world.add_node("service", [&]() -> awaitable<void> {
    const store where = co_await open_here(redis.url(), fails_open ? duration{2s} : 1min);
    const retry_policy retry{{.timeout = 15s}};
    const auto watch = [&open](const event& happened) { open = happened.kind == event_kind::breaker_opened; };
    const cache<std::string> rows{where, {.breaker = {.break_length = 5s, .on_event = watch}}};
    const auto read = [&](std::int64_t number) -> awaitable<void> {
      const duration began = world.now();
      const bool found_open = open;
      seen["most_waiting"] = std::max(seen["most_waiting"], ++waiting);
      const std::string key = std::to_string(number % 100);
      auto reading = fails_open ? read_failing_open(rows, key) : read_with_retries(where, retry, key);
      try {
        const bool hit = co_await std::move(reading);
        if (fails_open && number >= (seconds - 1) * rate) seen["hits_in_last_second"] += hit ? 1 : 0;
      } catch (const std::runtime_error&) {
        ++seen["failed_reads"];
      }
      --waiting;
      const double wait = in_millis(world.now() - began);
      seen["longest_wait_ms"] = std::max(seen["longest_wait_ms"], wait);
      // The one read that finds the break over is the probe, and is not refused.
      if (found_open && wait <= in_millis(database_time)) ++seen["reads_that_an_open_circuit_did_not_delay"];
      if (found_open && wait >= in_millis(cache_options{}.store_budget)) ++seen["probes"];
    };
    co_await start_each(seconds * rate, duration{1s} / rate, read);
  });
  world.run_for(1min);
  return seen;
}

figures slow_origin(duration outage_lifetime) {
  constexpr std::int64_t keys = 2000;
  constexpr std::int64_t reads = 20'000;
  figures seen{{"failed_reads", 0}, {"loads", 0}, {"longest_wait_ms", 0}};
  sim::world world;
  const sim::redis_server redis{world};
  world.inject({.kind = sim::fault_kind::hanging_outage, .node = "redis", .at = 10s, .length = 20s});
  world.add_node("service", [&]() -> awaitable<void> {
    const store where = co_await open_here(redis.url());
    const cache<int> rows{where, {.outage_lifetime = outage_lifetime}};
    for (std::int64_t key = 0; key < keys; ++key) co_await rows.set(std::to_string(key), 1);
    co_await sleep_for(10s - world.now());
    const cache<int>::loader load = [&]() -> awaitable<int> {
      ++seen["loads"];
      co_await sleep_for(20ms);
      co_return 1;
    };
    // Each key in turn, which is the worst order, since no two reads can share a load.
    const auto read = [&](std::int64_t number) -> awaitable<void> {
      const duration began = world.now();
      const auto row = co_await rows.get(std::to_string(number % keys), load);
      seen["failed_reads"] += row ? 0 : 1;
      seen["longest_wait_ms"] = std::max(seen["longest_wait_ms"], in_millis(world.now() - began));
    };
    co_await start_each(reads, 1ms, read);
  });
  world.run_for(1min);
  seen["failed_percent"] = 100 * seen["failed_reads"] / reads;
  return seen;
}

figures long_outage() {
  int answered = 0;
  sim::world world;
  const sim::redis_server redis{world};
  world.inject({.kind = sim::fault_kind::hanging_outage, .node = "redis", .at = 1s});
  world.add_node("service", [&]() -> awaitable<void> {
    const store where = co_await open_here(redis.url());
    const cache<std::string> rows{where};
    const auto use = [&](std::int64_t number) -> awaitable<void> {
      co_await read_failing_open(rows, std::to_string(number));
      co_await rows.invalidate(std::to_string(number));
      ++answered;
    };
    co_await start_each(1h / 20ms, 20ms, use);
  });
  world.run_for(10min);
  const double early = heap_kib();
  world.run_for(51min);
  return {{"reads_answered", answered}, {"heap_growth_after_10_min_kib", heap_kib() - early}};
}

}  // namespace fencepost::bench
