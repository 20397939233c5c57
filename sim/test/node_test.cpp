#include <sys/random.h>
#include <sys/time.h>

#include <random>

#include "support.hpp"

namespace {

struct clock_readings {
  sim::duration monotonic;
  sim::duration boot;
  sim::duration wall;
};

clock_readings read_clocks() {
  timespec boot{};
  std::ignore = clock_gettime(CLOCK_BOOTTIME, &boot);
  return {std::chrono::steady_clock::now().time_since_epoch(),
          std::chrono::seconds{boot.tv_sec} + sim::duration{boot.tv_nsec},
          std::chrono::system_clock::now().time_since_epoch()};
}

/// How far each clock moves while a node sleeps for ten seconds under a fault, and when it wakes.
std::pair<clock_readings, sim::duration> sleep_under(const sim::fault& planned) {
  std::pair<clock_readings, sim::duration> result{};
  sim::world world;
  world.add_node("a", [&]() -> awaitable<void> {
    const clock_readings before = read_clocks();
    co_await sleep_for(10s);
    const clock_readings after = read_clocks();
    result = {{after.monotonic - before.monotonic, after.boot - before.boot, after.wall - before.wall}, world.now()};
  });
  world.inject(planned);
  world.run_for(1min);
  return result;
}

std::vector<std::uint64_t> entropy_with(std::uint64_t seed) {
  std::vector<std::uint64_t> seen;
  sim::world world{{.seed = seed}};
  world.add_process("a", [&] {
    std::uint64_t bytes = 0;
    timeval now{};
    if (getrandom(&bytes, sizeof bytes, 0) < 0 || gettimeofday(&now, nullptr) < 0) return;
    seen = {bytes, std::random_device{}(), static_cast<std::uint64_t>(time(nullptr)),
            static_cast<std::uint64_t>(now.tv_sec), static_cast<std::uint64_t>(getpid())};
  });
  world.run_for(1s);
  return seen;
}

}  // namespace

TEST_CASE("a pause stops the code and no clock") {
  const auto [moved, woke] = sleep_under({.kind = sim::fault_kind::pause, .node = "a", .at = 8s, .length = 5s});
  CHECK(woke == 13s);
  CHECK(moved.monotonic == 13s);
}

TEST_CASE("a suspend stops the monotonic clock alone") {
  const auto [moved, woke] = sleep_under({.kind = sim::fault_kind::suspend, .node = "a", .at = 1s, .length = 5s});
  CHECK(woke == 15s);
  CHECK(moved.monotonic == 10s);
  CHECK(moved.boot == 15s);
  CHECK(moved.wall == 15s);
}

TEST_CASE("a step of the wall clock stays, and an offset is put right") {
  const auto kind = GENERATE(sim::fault_kind::clock_step, sim::fault_kind::clock_offset);
  const auto [moved, woke] = sleep_under({.kind = kind, .node = "a", .at = 1s, .length = 1s, .amount = -1h});
  CHECK(woke == 10s);
  CHECK(moved.wall == (kind == sim::fault_kind::clock_step ? 10s - 1h : 10s));
}

TEST_CASE("a fast clock wakes its timers early") {
  CHECK(sleep_under({.kind = sim::fault_kind::clock_rate, .node = "a", .ppm = 250'000}).second == 8s);
}

TEST_CASE("system and high-resolution timers run on the node's wall clock") {
  std::vector<sim::duration> woke;
  sim::world world;
  world.add_node("a", [&]() -> awaitable<void> {
    const auto executor = co_await asio::this_coro::executor;
    asio::system_timer wall{executor, 2s};
    co_await wall.async_wait(use_awaitable);
    woke.push_back(world.now());
    asio::high_resolution_timer precise{executor, 1500us};
    co_await precise.async_wait(use_awaitable);
    woke.push_back(world.now());
  });
  world.run_for(1min);
  CHECK(woke == std::vector<sim::duration>{2s, 2s + 1500us});
}

TEST_CASE("random bytes, the time and the process id come from the seed") {
  const auto first = entropy_with(1);
  REQUIRE(first.size() == 5);
  CHECK(first == entropy_with(1));
  CHECK(first[0] != entropy_with(2)[0]);
  CHECK(first[1] != entropy_with(2)[1]);
  CHECK(first[2] == 1'767'225'600);
}

TEST_CASE("a kill runs destructors, an abandonment does not, and a restart calls the entry again") {
  static int destroyed = 0;
  destroyed = 0;
  int started = 0;
  sim::world world;
  sim::node& node = world.add_node("a", [&]() -> awaitable<void> {
    ++started;
    const std::shared_ptr<void> guard{nullptr, [](void*) { destroyed += sim::this_node::alive() ? 100 : 1; }};
    co_await sleep_for(1h);
  });
  world.run_for(1s);
  node.kill();
  CHECK(destroyed == 1);
  node.restart();
  world.run_for(1s);
  node.abandon();
  CHECK(started == 2);
  CHECK(destroyed == 1);
}

TEST_CASE("a name can move to another node") {
  std::vector<asio::ip::address> resolved;
  sim::world world;
  const sim::node& first = world.add_node("db", idle);
  sim::node& second = world.add_node("standby", idle);
  error_code unknown;
  world.add_node("client", [&]() -> awaitable<void> {
    tcp::resolver resolver{co_await asio::this_coro::executor};
    for (int count = 0; count < 2; ++count) {
      resolved.push_back((co_await resolver.async_resolve("db", "1", use_awaitable)).begin()->endpoint().address());
      co_await sleep_for(2s);
    }
    resolver.resolve("no-such-node.invalid", "1", unknown);
  });
  world.at(1s, [&] { world.set_name("db", second); });
  world.run_for(1min);
  CHECK(resolved == std::vector{first.address(), second.address()});
  CHECK(unknown == asio::error::host_not_found);
}

TEST_CASE("a cancellation can land on each suspension point in turn") {
  std::set<int> reached;
  for (std::uint32_t skip = 1; skip < 12; ++skip) {
    int steps = 0;
    sim::world world;
    const auto three_sleeps = [&]() -> awaitable<void> {
      for (; steps < 3; ++steps) co_await sleep_for(1s);
    };
    world.add_node("a", [&] { return sim::cancellable(three_sleeps()); });
    world.inject({.kind = sim::fault_kind::cancel, .node = "a", .at = 1ms, .skip = skip - 1});
    world.run_for(1min);
    reached.insert(steps);
  }
  CHECK(reached == std::set{0, 1, 2, 3});
}

TEST_CASE("the seed orders simultaneous events, and tracing changes nothing") {
  const auto order_with = [](std::uint64_t seed, bool traced) {
    std::string order;
    std::string trace;
    sim::world_options options{.seed = seed};
    if (traced) options.on_event = [&](const sim::event& happened) { trace += to_string(happened); };
    sim::world world{options};
    for (const char* name : {"a", "b", "c"}) {
      world.add_node(name, [&order, name]() -> awaitable<void> {
        co_await sleep_for(1s);
        order += name;
      });
    }
    world.run_for(2s);
    CHECK(trace.empty() != traced);
    return std::pair{order, world.digest()};
  };
  std::set<std::string> orders;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    CHECK(order_with(seed, true) == order_with(seed, false));
    orders.insert(order_with(seed, false).first);
  }
  CHECK(orders.size() == 6);
}

TEST_CASE("a service call tells a request that never left from one that may have acted") {
  std::vector<sim::call_result<int>> results;
  int total = 0;
  sim::world world;
  const sim::service<int, int> adder{world, "adder", [&](int amount) { return total += amount; }};
  world.add_node("client", [&]() -> awaitable<void> {
    for (int count = 0; count < 4; ++count) {
      results.push_back(co_await adder.call(5, 100ms));
      co_await sleep_for(1s);
    }
  });
  world.inject({.kind = sim::fault_kind::lost_reply, .node = "adder", .at = 500ms, .length = 1s});
  world.inject({.kind = sim::fault_kind::kill, .node = "adder", .at = 1500ms, .length = 1s});
  world.run_for(1min);
  REQUIRE(results.size() == 4);
  CHECK(results[0].reply == 5);
  CHECK((!results[1].reply && results[1].sent));
  CHECK((!results[2].reply && !results[2].sent));
  CHECK(results[3].reply == 15);
}

TEST_CASE("processes have their own pids, unless the world makes them equal") {
  const bool equal = GENERATE(false, true);
  sim::world world{{.equal_pids = equal}};
  std::vector<pid_t> pids;
  for (const char* name : {"a", "b"}) world.add_process(name, [&] { pids.push_back(getpid()); });
  world.run_for(1s);
  REQUIRE(pids.size() == 2);
  CHECK((pids[0] == pids[1]) == equal);
}
