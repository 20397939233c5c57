#include <boost/asio/co_spawn.hpp>

#include "fleet.hpp"

TEST_CASE("concurrent writes to one key are all acknowledged, from one process or from many") {
  const int processes = GENERATE(1, 20);
  int acknowledged = 0;
  std::optional<int> stored;
  fleet all;
  for (int process = 0; process < processes; ++process) {
    all.add("web" + std::to_string(process), [&](store where) -> awaitable<void> {
      const cache<int> values{where};
      for (int each = 0; each < 200; ++each) {
        co_spawn(where.executor, values.set("hot", each),
                 [&](const std::exception_ptr& /*none*/, const write_result& done) { acknowledged += done ? 1 : 0; });
      }
      co_await sleep_for(1s);
      const auto found = co_await values.peek("hot");
      stored = found.value;
    });
  }
  all.world.run_for(2s);
  CHECK(acknowledged == 200 * processes);
  CHECK(stored == 199);
  CHECK(all.redis.commands() < 20 * static_cast<std::uint64_t>(processes));
}

TEST_CASE("a thousand readers of a large value share two requests, and no renewal queues behind them") {
  int hits = 0;
  std::uint64_t commands = 0;
  fleet all;
  all.add("web", [&](store where) -> awaitable<void> {
    const lock_provider locks{where};
    const cache<std::string> pages{where};
    const std::string page(100'000, 'x');
    const acquire_result held = co_await locks.try_acquire("orders");
    co_await pages.set("front", page);
    const std::uint64_t before = all.redis.commands();
    for (int each = 0; each < 1000; ++each) {
      co_spawn(where.executor, pages.peek("front"),
               [&](const std::exception_ptr& /*none*/, const cache_result<std::string>& got) {
                 hits += got.value == page ? 1 : 0;
               });
    }
    co_await sleep_for(1s);
    commands = all.redis.commands() - before;
  });
  all.world.run_for(2s);
  CHECK(hits == 1000);
  CHECK(commands == 2);
  CHECK(all.redis.connections_made() == 2);
}

TEST_CASE("thirty loads that each read their own cache end under a cap of ten") {
  scene::on_each_store([](scene& run) {
    const cache<int> values{run.where};
    std::function<awaitable<int>(std::string, int)> nested = [&](std::string key, int depth) -> awaitable<int> {
      co_await sleep_for(1ms);
      if (depth == 0) co_return 0;
      const cache<int>::loader load = [&nested, key, depth] { return nested(key + "/", depth - 1); };
      const auto got = co_await values.get(key, load);
      co_return got.value.value_or(-1000) + 1;
    };
    std::vector<std::future<int>> reads;
    reads.reserve(30);
    for (int each = 0; each < 30; ++each)
      reads.push_back(run.start(nested(std::to_string(each), each == 0 ? 500 : 50)));
    for (std::future<int>& each : reads) CHECK(each.get() >= 50);
  });
}

TEST_CASE("two caches whose loaders read each other do not wait for each other's slots") {
  scene::on_each_store([](scene& run) {
    const std::array<cache<int>, 2> both{cache<int>{run.where, {.name = "one", .max_loads = 2}},
                                         cache<int>{run.where, {.name = "other", .max_loads = 2}}};
    std::function<awaitable<int>(std::size_t, bool)> read = [&](std::size_t key, bool outer) -> awaitable<int> {
      const cache<int>::loader load = [&read, key, outer]() -> awaitable<int> {
        co_await sleep_for(100ms);
        if (!outer) co_return 1;
        co_return co_await read(key + 101, false);
      };
      const auto got = co_await both.at(key % 2).get(std::to_string(key), load);
      co_return got.value.value_or(0);
    };
    std::vector<std::future<int>> reads(8);
    for (std::size_t each = 0; each < reads.size(); ++each) reads[each] = run.start(read(each, true));
    for (std::future<int>& each : reads) CHECK(each.get() == 1);
    CHECK(run.lap() < 2s);
  });
}
