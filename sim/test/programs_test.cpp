#include "programs/counter.hpp"
#include "programs/sockets.hpp"
#include "programs/web.hpp"
#include "support.hpp"

namespace {

bool has_ipv6_loopback() {
  asio::io_context io;
  tcp::socket socket{io};
  error_code error;
  if (!socket.open(tcp::v6(), error)) std::ignore = socket.bind({asio::ip::address_v6::loopback(), 0}, error);
  return !error;
}

struct web_story {
  std::vector<std::string> answers;
  std::uint64_t digest = 0;
};

web_story fetch_through_faults(std::uint64_t seed, const programs::identity& own) {
  web_story story;
  sim::world world{{.seed = seed, .jitter = 1ms}};
  world.add_node("web", [&] { return programs::serve_https(own); });
  world.add_node("client", [&]() -> awaitable<void> {
    asio::steady_timer tick{co_await asio::this_coro::executor, 0s};
    for (int page = 0; page < 5; ++page) {
      story.answers.push_back(co_await programs::fetch_https("web", "/" + std::to_string(page), own.certificate));
      tick.expires_at(tick.expiry() + 2s);
      co_await tick.async_wait(use_awaitable);
    }
  });
  world.inject({.kind = sim::fault_kind::kill, .node = "web", .at = 1s, .length = 2s});
  world.inject({.kind = sim::fault_kind::partition, .node = "web", .at = 5500ms, .length = 2s});
  world.inject({.kind = sim::fault_kind::split, .node = "web", .at = 7500ms});
  world.run_for(20s);
  story.digest = world.digest();
  return story;
}

}  // namespace

TEST_CASE("socket programs see the same on real loopback and in the simulator") {
  const bool v6 = GENERATE(false, true);
  for (const auto& program : programs::socket_programs()) {
    INFO(program.name << (v6 ? " over IPv6" : " over IPv4"));
    if (!v6 || has_ipv6_loopback()) CHECK(program.run(v6) == program.expected);
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      std::string simulated = "it did not end";
      sim::world world{{.seed = seed}};
      world.add_process("host", [&] { simulated = program.run(v6); });
      world.run_for(1min);
      CHECK(simulated == program.expected);
    }
  }
}

TEST_CASE("Beast with the resolver and TLS runs through a kill and a partition, the same way each time") {
  const auto own = programs::make_identity("web");
  const web_story first = fetch_through_faults(1, own);
  CHECK(first.answers == std::vector<std::string>{"hello /0", "Connection refused", "hello /2",
                                                  "The socket was closed due to a timeout", "hello /4"});
  CHECK(fetch_through_faults(1, own).digest == first.digest);
  CHECK(fetch_through_faults(2, own).digest != first.digest);
}

TEST_CASE("a Beast WebSocket echoes a message larger than the connection's buffer") {
  const std::string message(1'000'000, 'm');
  std::string answer;
  sim::world world;
  world.add_node("web", programs::serve_websocket_echo);
  world.add_node("client",
                 [&]() -> awaitable<void> { answer = co_await programs::websocket_round_trip("web", message); });
  world.run_for(10s);
  CHECK((answer == message));
}

TEST_CASE("a blocking hiredis client runs through a kill and a partition") {
  std::vector<std::string> log;
  sim::world world;
  const sim::redis_server redis{world};
  world.add_process("client", [&] { programs::count_visits("redis", 7, log); });
  world.inject({.kind = sim::fault_kind::kill, .node = "redis", .at = 1500ms, .length = 2s});
  world.inject({.kind = sim::fault_kind::partition, .node = "client", .at = 4500ms, .length = 2s});
  world.run_for(1min);
  // The command that timed out in the partition still lands afterwards, and takes the number 3.
  CHECK(log == std::vector<std::string>{"1", "failed", "failed", "2", "failed", "failed", "4"});
}

TEST_CASE("a killed blocking client ends, and starts again at the restart") {
  std::vector<std::string> log;
  sim::world world;
  const sim::redis_server redis{world};
  world.add_process("client", [&] { programs::count_visits("redis", 3, log); });
  world.inject({.kind = sim::fault_kind::kill, .node = "client", .at = 1500ms, .length = 1s});
  world.run_for(1min);
  CHECK(redis.execute({"GET", "visits"}).text == "4");
}
