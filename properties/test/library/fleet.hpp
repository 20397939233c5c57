// Several processes on one simulated Redis, for what one process cannot show.
#pragma once

#include "scene.hpp"

class fleet {
 public:
  /// Adds a node that runs `work` on a store of its own.
  void add(const std::string& name, const std::function<awaitable<void>(store)>& work) {
    world.add_node(name, [this, work] { return on_own_store(redis.url(), work); });
  }

  /// Adds one that asks for "orders" at `start`, holds it until `end`, and lives on.
  void contend(const std::string& name, duration start, duration end, const lock_options& options = {}) {
    add(name, [=, this](store where) -> awaitable<void> {
      const lock_provider locks{where, options};
      co_await sleep_for(start);
      acquire_result got = co_await locks.acquire("orders", forever);
      granted_at[name] = world.now();
      co_await sleep_for(end - world.now());
      got.lease.reset();
      co_await sleep_for(1h);
    });
  }

  std::map<std::string, duration> granted_at;
  sim::world world;
  sim::redis_server redis{world};

 private:
  static awaitable<void> on_own_store(std::string url, std::function<awaitable<void>(store)> work) {
    const auto executor = co_await boost::asio::this_coro::executor;
    co_await work(store::open(executor, url));
  }
};
