#include <filesystem>
#include <fstream>
#include <thread>

#include "programs/http_clients.hpp"
#include "support.hpp"

#if __has_include(<boost/redis.hpp>)
#include <boost/redis/src.hpp>
#endif

namespace {

using answer_list = std::vector<std::string>;

/// A request every two seconds. The server is down for the second, the fourth is cut off, and the client is killed
/// in the midst of the sixth.
std::pair<answer_list, std::uint64_t> get_through_faults(const programs::http_client& client, std::uint64_t seed) {
  answer_list answers;
  sim::world world{{.seed = seed, .jitter = 1ms}};
  world.add_process("web", programs::serve_hello);
  world.add_process("client", [&] {
    while (answers.size() < 6) {
      std::this_thread::sleep_for(2s - (world.now() % 2s));
      answers.push_back(client.get("web"));
    }
  });
  world.inject({.kind = sim::fault_kind::kill, .node = "web", .at = 3s, .length = 2s});
  world.inject({.kind = sim::fault_kind::partition, .node = "web", .at = 7s, .length = 2500ms});
  world.inject({.kind = sim::fault_kind::kill, .node = "client", .at = 12s + 3ms, .length = 1s});
  world.run_for(1min);
  return {answers, world.digest()};
}

/// The calls that `strace` sees between the two marks of a hidden test case.
std::vector<std::string> real_calls_in(const std::string& test_case) {
  const std::string log = std::filesystem::temp_directory_path() / ("fencepost-trace-" + std::to_string(getpid()));
  const std::string command =
      "ASAN_OPTIONS=detect_leaks=0 strace -f -qq -y -e signal=none -o '" + log +
      "' -e trace=%network,access,read,getrandom,nanosleep,clock_nanosleep,ppoll,pselect6,?poll,?select,"
      "?epoll_wait,epoll_pwait,timerfd_settime /proc/" +
      std::to_string(getpid()) + "/exe '" + test_case + "' >/dev/null";
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(cert-env33-c,concurrency-mt-unsafe)
  std::vector<std::string> calls;
  int marks = 0;
  std::ifstream trace{log};
  for (std::string line; std::getline(trace, line);) {
    const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
    marks += has("fencepost-mark") ? 1 : 0;
    const bool is_on_a_file = has(" access(") || has("resumed>") || (has(" read(") && !has("random>"));
    if (marks == 1 && !is_on_a_file) calls.push_back(line);
  }
  std::filesystem::remove(log);
  REQUIRE(marks == 2);
  return calls;
}

void mark_trace() { CHECK(access("fencepost-mark", F_OK) != 0); }

}  // namespace

TEST_CASE("libcurl, libevent and libuv run through kills and a partition, the same way twice") {
  for (const auto& client : programs::http_clients()) {
    INFO(client.name);
    const auto first = get_through_faults(client, 1);
    CHECK(first.first == answer_list{"hello", "failed", "hello", "failed", "hello", "hello"});
    CHECK(get_through_faults(client, 1) == first);
    CHECK(get_through_faults(client, 2).second != first.second);
  }
}

TEST_CASE("traced libraries", "[.]") {
  const auto clients = programs::http_clients();
  mark_trace();
  for (const auto& client : clients) CHECK(get_through_faults(client, 1).first.size() == 6);
  mark_trace();
}

TEST_CASE("traced escape", "[.]") {
  sim::world world;
  world.at(1s, [] { std::this_thread::sleep_for(1us); });
  mark_trace();
  world.run_for(2s);
  mark_trace();
}

TEST_CASE("those libraries make no real network call, sleep or random read") {
  const std::vector<std::string> escapes = real_calls_in("traced libraries");
  CAPTURE(escapes);
  CHECK(escapes.empty());
  CHECK(real_calls_in("traced escape").size() == 1);
}

#if __has_include(<boost/redis.hpp>)
namespace {

awaitable<void> count_by_boost_redis(const sim::world& world, answer_list& answers) {
  namespace redis = boost::redis;
  const auto link = std::make_shared<redis::connection>(co_await asio::this_coro::executor);
  redis::config settings;
  settings.addr.host = "redis";
  settings.reconnect_wait_interval = 400ms;
  settings.health_check_interval = 0s;
  link->async_run(settings, asio::consign(asio::detached, link));
  while (answers.size() < 4) {
    co_await sleep_for(2s);
    redis::request ask;
    ask.get_config().cancel_on_connection_lost = false;
    ask.push("INCR", "visits");
    redis::response<int> count;
    const auto [error, size] = co_await link->async_exec(ask, count, no_throw);
    answers.push_back(error ? "failed"
                            : std::to_string(std::get<0>(count).value()) + " at " + std::to_string(world.now() / 1s));
  }
}

}  // namespace

TEST_CASE("Boost.Redis runs through a kill and a partition, the same way twice") {
  const auto run = [] {
    answer_list answers;
    sim::world world{{.seed = 1, .jitter = 1ms}};
    const sim::redis_server redis{world};
    world.add_node("client", [&] { return count_by_boost_redis(world, answers); });
    world.inject({.kind = sim::fault_kind::kill, .node = "redis", .at = 3s, .length = 2s});
    world.inject({.kind = sim::fault_kind::partition, .node = "redis", .at = 6s, .length = 3s});
    world.run_for(1min);
    return std::pair{answers, world.digest()};
  };
  const auto first = run();
  CHECK(first.first == answer_list{"1 at 2", "2 at 5", "3 at 9", "4 at 11"});
  CHECK(run() == first);
}
#endif
