#include "support.hpp"

namespace {

struct redis_fixture {
  void after(sim::fault_kind kind, sim::duration length = 1s) {
    world.inject({.kind = kind, .node = "redis", .length = length});
    world.run_for(2s);
  }
  [[nodiscard]] std::string text(const std::vector<std::string>& command) const { return redis.execute(command).text; }

  sim::world world;
  sim::redis_server redis{world};
};

awaitable<std::string> first_line(tcp::socket& socket, std::string request) {
  co_await asio::async_write(socket, asio::buffer(request), use_awaitable);
  std::string line;
  co_await asio::async_read_until(socket, asio::dynamic_buffer(line), "\r\n", use_awaitable);
  co_return line.substr(0, line.find('\r'));
}

}  // namespace

TEST_CASE_METHOD(redis_fixture, "a killed Redis keeps its data and loses its scripts, and a wiped one loses both") {
  redis.execute({"SET", "k", "v"});
  const std::string digest = text({"SCRIPT", "LOAD", "return 'hi'"});
  CHECK(text({"EVALSHA", digest, "0"}) == "hi");
  const auto kind = GENERATE(sim::fault_kind::kill, sim::fault_kind::wipe, sim::fault_kind::lose_scripts);
  after(kind);
  CHECK(text({"GET", "k"}) == (kind == sim::fault_kind::wipe ? "" : "v"));
  CHECK_THAT(text({"EVALSHA", digest, "0"}), has_text("NOSCRIPT"));
}

TEST_CASE_METHOD(redis_fixture, "keys expire on the server's wall clock") {
  redis.execute({"SET", "k", "v", "PX", "1000"});
  world.run_for(400ms);
  CHECK(redis.execute({"PTTL", "k"}).integer == 600);
  redis.primary().step_clock(601ms);
  CHECK(redis.execute({"EXISTS", "k"}).integer == 0);
}

TEST_CASE_METHOD(redis_fixture, "Redis can evict a key and corrupt a value") {
  redis.execute({"SET", "k", "value"});
  after(sim::fault_kind::corrupt);
  CHECK(text({"GET", "k"}) != "value");
  after(sim::fault_kind::evict);
  CHECK(redis.execute({"DBSIZE"}).integer == 0);
}

TEST_CASE_METHOD(redis_fixture, "Redis can answer LOADING and OOM") {
  after(sim::fault_kind::loading, 3s);
  CHECK_THAT(text({"GET", "k"}), has_text("LOADING"));
  after(sim::fault_kind::out_of_memory, 3s);
  CHECK(text({"GET", "k"}).empty());
  CHECK_THAT(text({"SET", "k", "v"}), has_text("OOM"));
  CHECK_THAT(text({"EVAL", "return redis.call('SET', 'k', 'v')", "0"}), has_text("OOM"));
  world.run_for(2s);
  CHECK(text({"SET", "k", "v"}) == "OK");
}

TEST_CASE_METHOD(redis_fixture, "a failover loses recent writes, and the old primary keeps its sockets read-only") {
  std::vector<std::string> replies;
  const sim::node& old_primary = redis.primary();
  world.add_node("client", [&]() -> awaitable<void> {
    tcp::socket socket{co_await asio::this_coro::executor};
    co_await socket.async_connect({old_primary.address(), 6379}, use_awaitable);
    for (int count = 0; count < 3; ++count) {
      replies.push_back(co_await first_line(socket, "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"));
      co_await sleep_for(1s);
    }
  });
  world.inject({.kind = sim::fault_kind::failover, .node = "redis", .at = 500ms, .length = 1s});
  world.run_for(5s);
  CHECK(replies == std::vector<std::string>{":1", ":2", "-READONLY You can't write against a read only replica."});
  CHECK(&redis.primary() != &old_primary);
  CHECK(&world.find("redis") == &redis.primary());
  CHECK(text({"GET", "n"}) == "1");
}

TEST_CASE_METHOD(redis_fixture, "an unsupported command gets Redis's own error") {
  CHECK(text({"XADD", "s", "*"}) == "ERR unknown command 'XADD', with args beginning with: 's' '*' ");
}

TEST_CASE_METHOD(redis_fixture, "a script leaves nothing behind for another") {
  CHECK_THAT(text({"EVAL", "leak = 1", "0"}), has_text("readonly table"));
  CHECK_THAT(text({"EVAL", "string.leak = 1", "0"}), has_text("readonly table"));
  CHECK_THAT(text({"EVAL", "return os.time()", "0"}), has_text("nonexistent global variable 'os'"));
}

TEST_CASE_METHOD(redis_fixture, "a script that never ends stops the run") {
  redis.execute({"EVAL", "while true do end", "0"});
  CHECK(failure_of(world).kind() == sim::failure_kind::livelock);
}

TEST_CASE("a Redis takes a port, a user and a sidecar, and counts its connections") {
  sim::world world;
  int starts = 0;
  const auto count_starts = [&]() -> awaitable<void> {
    ++starts;
    co_return;
  };
  const sim::redis_server redis{
      world, "redis", {.password = "pw", .user = "shop", .port = 7000, .sidecar = count_starts}};
  std::vector<std::string> replies;
  world.add_node("client", [&]() -> awaitable<void> {
    tcp::socket socket{co_await asio::this_coro::executor};
    const tcp::endpoint server{redis.primary().address(), 7000};
    co_await socket.async_connect(server, use_awaitable);
    for (const char* login : {"AUTH pw\r\n", "AUTH shop pw\r\n"}) {
      const std::string reply = co_await first_line(socket, login);
      replies.push_back(reply.substr(0, reply.find(' ')));
    }
  });
  world.inject({.kind = sim::fault_kind::kill, .node = "redis", .at = 1s, .length = 1s});
  world.run_for(3s);
  CHECK(replies == std::vector<std::string>{"-WRONGPASS", "+OK"});
  CHECK(starts == 2);
  CHECK(redis.connections_made() == 1);
}
