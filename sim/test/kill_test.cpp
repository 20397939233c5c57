#include <error.h>
#include <sys/epoll.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "support.hpp"

TEST_CASE("no thread of a killed process runs on, sees an error or unwinds") {
  std::vector<std::string> seen;
  const std::size_t stopped_before = sim::stopped_threads();
  {
    sim::world world;
    world.add_process("db", [&] {
      const std::shared_ptr<void> guard{nullptr, [&](void* /*nothing*/) { seen.emplace_back("unwound"); }};
      const std::jthread poller{[&] {
        epoll_event event{};
        epoll_wait(epoll_create1(0), &event, 1, -1);
        seen.emplace_back("polled");
      }};
      seen.emplace_back("started");
      std::this_thread::sleep_for(5s);
      seen.emplace_back("slept");
    });
    world.inject(
        {.kind = GENERATE(sim::fault_kind::kill, sim::fault_kind::power_off), .node = "db", .at = 1s, .length = 6s});
    world.run_for(10s);
  }
  CHECK(seen == std::vector<std::string>{"started", "started"});
  CHECK(sim::stopped_threads() == stopped_before + 4);
}

TEST_CASE("a kill releases a static mutex, and says so") {
  static std::mutex shared;
  bool was_told = false;
  sim::duration got_at{};
  sim::world world{
      {.on_event = [&](const sim::event& each) { was_told |= each.kind == sim::event_kind::lock_released; }}};
  world.add_process("holder", [] {
    const std::scoped_lock lock{shared};
    std::this_thread::sleep_for(1h);
  });
  world.add_process("other", [&] {
    std::this_thread::sleep_for(1s);
    const std::scoped_lock lock{shared};
    got_at = world.now();
  });
  world.inject({.kind = sim::fault_kind::kill, .node = "holder", .at = 500ms});
  world.run_for(5s);
  CHECK(got_at == 1s);
  CHECK(was_told);
}

TEST_CASE("a handler that exits leaves no lock held, and no static half made") {
  static std::mutex shared;
  static std::once_flag once;
  static int starts = 0;
  const auto exit_at = [](int start) {
    if (starts == start) _exit(1);
    return 0;
  };
  sim::world world;
  sim::node& node = world.add_node("a", [&]() -> awaitable<void> {
    ++starts;
    const std::scoped_lock lock{shared};
    exit_at(1);
    std::call_once(once, exit_at, 2);
    [[maybe_unused]] static const int made = exit_at(3);
    co_return;
  });
  for (world.run_for(1s); !node.alive(); world.run_for(1s)) node.restart();
  CHECK(starts == 4);
  CHECK(std::unique_lock{shared, std::try_to_lock}.owns_lock());
}

TEST_CASE("a kill copes with any number of locks and threads") {
  static std::array<std::mutex, 100> shared;
  int starts = 0;
  sim::world world;
  sim::node& node = world.add_node("a", [&]() -> awaitable<void> {
    const std::jthread holder{[&] {
      for (std::mutex& each : shared) each.lock();
      ++starts;
      std::this_thread::sleep_for(1h);
    }};
    std::vector<std::jthread> sleepers(300);
    for (std::jthread& each : sleepers) each = std::jthread{[] { std::this_thread::sleep_for(1h); }};
    co_await sleep_for(1h);
  });
  world.run_for(1s);
  node.restart();
  world.run_for(1s);
  CHECK(starts == 2);
}

TEST_CASE("an aimed kill strikes a thread after that many steps") {
  const std::uint32_t skip = GENERATE(1U, 5U);
  std::uint32_t turns = 0;
  sim::world world;
  world.add_process("server", [&] {
    for (;; ++turns) std::this_thread::sleep_for(1s);
  });
  world.inject({.kind = sim::fault_kind::kill, .node = "server", .at = 500ms, .skip = skip});
  world.run_for(1min);
  CHECK(turns == skip);
}

TEST_CASE("exit and its kin end the node, from a thread or a handler") {
  const auto [end, status] =
      GENERATE(table<void (*)(), int>({{[] { std::exit(3); }, 3},  // NOLINT(concurrency-mt-unsafe)
                                       {[] { _exit(4); }, 4},
                                       {[] { error(5, 0, "giving up"); }, 5},  // NOLINT(concurrency-mt-unsafe)
                                       {[] { std::quick_exit(0); }, 0},
                                       {[] { std::ignore = std::raise(SIGKILL); }, 128 + SIGKILL}}));
  const bool from_handler = GENERATE(false, true);
  std::vector<int> heard;
  sim::world world{{.on_exit = [&](const std::string& /*node*/, int given) { heard.push_back(given); }}};
  sim::node& node = from_handler ? world.add_node("a", [call = end]() -> awaitable<void> { co_return call(); })
                                 : world.add_process("a", end);
  world.run_for(1s);
  CHECK_FALSE(node.alive());
  CHECK(node.exit_status() == status);
  node.restart();
  world.run_for(1s);
  CHECK(heard == std::vector{status, status});
}

TEST_CASE("a write to a broken pipe ends a node that has not ignored SIGPIPE") {
  const bool ignores = GENERATE(false, true);
  int failed_with = 0;
  sim::world world;
  const sim::node& node = world.add_process("a", [&] {
    std::ignore = std::signal(SIGPIPE, ignores ? SIG_IGN : SIG_DFL);
    std::array<int, 2> ends{};
    if (pipe(ends.data()) == 0 && close(ends[0]) == 0 && write(ends[1], "x", 1) < 0) failed_with = errno;
  });
  world.run_for(1s);
  CHECK(failed_with == (ignores ? EPIPE : 0));
  CHECK(node.exit_status() == (ignores ? std::nullopt : std::optional{128 + SIGPIPE}));
}

TEST_CASE("each node has its own actions for signals") {
  sim::world world;
  world.add_process("a", [] { std::ignore = std::signal(SIGUSR1, SIG_IGN); });
  world.run_for(1s);
  const sim::node& other = world.add_process("b", [] { std::ignore = std::raise(SIGUSR1); });
  world.run_for(1s);
  CHECK(other.exit_status() == 128 + SIGUSR1);
}

TEST_CASE("a deadlock on a static's worker thread names the node that took it along") {
  std::unique_ptr<asio::thread_pool> shared;
  sim::world world;
  world.add_process("a", [&] { shared = std::make_unique<asio::thread_pool>(1); });
  world.add_process("b", [&] {
    std::this_thread::sleep_for(2s);
    asio::post(*shared, asio::use_future).wait();
  });
  world.inject({.kind = sim::fault_kind::kill, .node = "a", .at = 1s});
  CHECK_THAT(failure_of(world).what(), has_text("node \"b\"") && has_text("The threads of \"a\" were stopped"));
  // Its condition variable has a waiter that will never leave.
  static auto* const kept = new std::vector<std::unique_ptr<asio::thread_pool>>;
  kept->push_back(std::move(shared));
}
