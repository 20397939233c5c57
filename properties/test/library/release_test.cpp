#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>

#include <boost/asio/thread_pool.hpp>
#include "fleet.hpp"

TEST_CASE("a release outlasts an outage, whether that is shorter than its timeout or longer") {
  const duration outage = GENERATE(1s, 12s);
  const fault_kind kind = GENERATE(fault_kind::kill, fault_kind::refusing_outage, fault_kind::partition);
  fleet all;
  all.contend("first", 0s, 2s);
  all.contend("second", 500ms, 1h);
  all.world.inject({.kind = kind, .node = "redis", .at = 1900ms, .length = outage});
  all.world.run_for(1min);
  CHECK(all.granted_at.at("second") <= 2s + outage + 3s);
}

TEST_CASE("releases that fail hold up a shutdown for their timeout and no longer") {
  const fault_kind kind = GENERATE(fault_kind::hanging_outage, fault_kind::refusing_outage, fault_kind::partition);
  const duration timeout = GENERATE(700ms, 5s);
  sim::world world;
  const sim::redis_server redis{world};
  world.inject({.kind = kind, .node = "redis", .at = 1s});
  duration ended_at = forever;
  world.add_process("service", [&] {
    boost::asio::io_context io;
    // The first has failed, and is being tried again, by the time that the second begins.
    const auto hold_until = [&](duration end) -> awaitable<void> {
      const lock_provider locks{store::open(io.get_executor(), redis.url()), {.lease = 5min, .timeout = timeout}};
      std::vector<acquire_result> held(300);
      for (std::size_t each = 0; each < held.size(); ++each) {
        held[each] = co_await locks.try_acquire(std::to_string(end.count()) + "/" + std::to_string(each));
      }
      co_await sleep_for(end - world.now());
    };
    co_spawn(io, hold_until(2s), boost::asio::detached);
    co_spawn(io, hold_until(10s), boost::asio::detached);
    io.run();
    ended_at = world.now();
  });
  world.run_for(10min);
  CHECK(ended_at >= 10s + timeout - 250ms);
  CHECK(ended_at <= 10s + timeout + 1ms);
}

TEST_CASE("a release that fails holds up a thread pool for its timeout and no longer") {
  const fault_kind kind = GENERATE(fault_kind::hanging_outage, fault_kind::refusing_outage);
  sim::world world;
  const sim::redis_server redis{world};
  world.inject({.kind = kind, .node = "redis", .at = 1s});
  duration ended_at = forever;
  world.add_process("service", [&] {
    boost::asio::thread_pool pool{2};
    const auto hold = [&]() -> awaitable<void> {
      const lock_provider locks{store::open(pool.get_executor(), redis.url()), {.lease = 5min, .timeout = 1s}};
      const acquire_result held = co_await locks.try_acquire("orders");
      co_await sleep_for(2s - world.now());
    };
    co_spawn(pool, hold(), boost::asio::detached);
    pool.join();
    ended_at = world.now();
  });
  world.run_for(10min);
  CHECK(ended_at >= 2750ms);
  CHECK(ended_at <= 3001ms);
}
