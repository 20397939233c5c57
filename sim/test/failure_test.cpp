#include <netdb.h>
#include <sys/syscall.h>

#include <condition_variable>
#include <thread>

#include "support.hpp"

TEST_CASE("an exception that leaves a node is reported with the node and the seed") {
  sim::world world{{.seed = 42}};
  if (GENERATE(false, true)) {
    world.add_process("web", [] { throw std::runtime_error{"boom"}; });
  } else {
    world.add_node("web", []() -> awaitable<void> {
      co_await sleep_for(1s);
      throw std::runtime_error{"boom"};
    });
  }
  const sim::failure failure = failure_of(world);
  CHECK(failure.kind() == sim::failure_kind::exception);
  CHECK(std::string{failure.what()} == "node \"web\", seed 42: uncaught exception: boom");
}

TEST_CASE("threads that take two locks in opposite orders are a deadlock") {
  sim::world world{{.seed = 42}};
  world.add_process("a", [] {
    std::mutex left;
    std::mutex right;
    const auto take = [](std::mutex* first, std::mutex* second) {
      const std::scoped_lock held{*first};
      std::this_thread::sleep_for(1ms);
      const std::scoped_lock wanted{*second};
    };
    const std::jthread other{take, &left, &right};
    take(&right, &left);
  });
  const sim::failure failure = failure_of(world);
  CHECK(failure.kind() == sim::failure_kind::deadlock);
  CHECK_THAT(failure.what(), has_text("node \"a\", seed 42"));
  CHECK(failure.time() == 1ms);
  CHECK_THAT(failure.details(), has_text("at 0.001000 s\nthe last events:") && has_text("the stack of thread 1:"));
}

TEST_CASE("a wait that nobody can end is a deadlock") {
  sim::world world;
  world.add_process("a", [] {
    std::mutex mutex;
    std::condition_variable never;
    std::unique_lock lock{mutex};
    never.wait(lock, [] { return false; });
  });
  CHECK(failure_of(world).kind() == sim::failure_kind::deadlock);
}

TEST_CASE("a handler that blocks on time is told where blocking code belongs") {
  sim::world world;
  world.add_node("a", []() -> awaitable<void> { co_return std::this_thread::sleep_for(1s); });
  CHECK_THAT(failure_of(world).what(), has_text("add_process"));
}

TEST_CASE("a loop that never lets time pass is reported") {
  sim::world world{{.seed = 42, .max_steps_per_instant = 10'000}};
  SECTION("a chain of handlers") {
    world.add_node("spinner", []() -> awaitable<void> {
      for (;;) co_await asio::post(co_await asio::this_coro::executor, use_awaitable);
    });
  }
  SECTION("a busy wait on the clock") {
    world.add_node("spinner", []() -> awaitable<void> {
      const auto until = std::chrono::steady_clock::now() + 1s;
      while (std::chrono::steady_clock::now() < until) {
      }
      co_return;
    });
  }
  SECTION("a thread that only yields") {
    world.add_process("spinner", [] {
      for (;;) std::this_thread::yield();
    });
  }
  const sim::failure failure = failure_of(world);
  CHECK(failure.kind() == sim::failure_kind::livelock);
  CHECK_THAT(failure.what(), has_text("node \"spinner\", seed 42"));
}

TEST_CASE("an unsupported call stops the run before it returns, naming the call and the node") {
  const std::vector<std::pair<std::string, std::function<long()>>> calls{
      {"gethostbyname",
       [] { return gethostbyname("localhost") == nullptr ? -1L : 0L; }},  // NOLINT(concurrency-mt-unsafe)
      {"fork", [] { return fork(); }},
      {"execv", [] { return execl("/bin/false", "false", nullptr); }},
      {"chdir", [] { return chdir(sim::this_node::disk().c_str()); }},
      {"wide", [] { return std::fgetwc(std::fopen((sim::this_node::disk() / "file").c_str(), "w+")); }},
      {"a FILE that one thread uses",
       [] {
         std::array<int, 2> ends{};
         std::FILE* const shared = pipe(ends.data()) == 0 ? fdopen(ends[0], "r") : nullptr;
         const std::jthread other{[shared] { std::ignore = std::fgetc(shared); }};
         return std::fgetc(shared);
       }},
      {"io_uring", [] { return syscall(SYS_io_uring_setup, 0, nullptr); }},
      {"syscall(", [] { return syscall(SYS_kcmp, 0, 0, 0, 0, 0); }},
      {"setsockopt", [] { return setsockopt(socket(AF_INET, SOCK_STREAM, 0), SOL_SOCKET, SO_TIMESTAMP, "four", 4); }},
      {"signal_set",
       [] {
         asio::io_context io;
         const asio::signal_set signals{io};
         return 0;
       }},
      {"socket", [] { return socket(AF_UNIX, SOCK_STREAM, 0); }},
  };
  for (const auto& each : calls) {
    std::optional<long> result;
    sim::world world;
    world.add_process("escapee", [&] { result = each.second(); });
    const sim::failure failure = failure_of(world);
    CHECK(failure.kind() == sim::failure_kind::unsupported);
    CHECK(failure.node() == "escapee");
    CHECK_THAT(failure.what(), has_text(each.first));
    CHECK_FALSE(result);
  }
}

TEST_CASE("a node cannot reach a real server on this machine") {
  asio::io_context real;
  tcp::acceptor listener{real, {asio::ip::address_v4::loopback(), 0}};
  const tcp::endpoint where = listener.local_endpoint();
  error_code error;
  sim::world world;
  world.add_node("a", [&]() -> awaitable<void> {
    tcp::socket socket{co_await asio::this_coro::executor};
    std::tie(error) = co_await socket.async_connect(where, no_throw);
  });
  world.run_for(1s);
  CHECK(error == asio::error::connection_refused);
  listener.non_blocking(true);
  listener.accept(error);
  CHECK(error == asio::error::would_block);
}
