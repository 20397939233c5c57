#include "scene.hpp"

namespace {

/// Runs `test` in a simulated process, and requires that it ends.
void in_a_process(const std::function<void()>& test) {
  bool ended = false;
  sim::world world;
  world.add_process("main", [&] {
    test();
    ended = true;
  });
  world.run_until([&] { return ended; }, 1h);
  REQUIRE(ended);
}

void at_once(int count, const std::function<void()>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int each = 0; each < count; ++each) threads.emplace_back(work);
}

awaitable<void> deaf_to_cancellation() {
  co_await boost::asio::this_coro::reset_cancellation_state(boost::asio::disable_cancellation());
  co_await sleep_for(10h);
}

}  // namespace

TEST_CASE("offloaded code renews its task, and hears that the lease is gone") {
  in_a_process([] {
    blocking_runtime runtime;
    const task_runner tasks{store::open(runtime.executor(), "memory://"), {.lease = 1s}};
    for (const duration unit : {200ms, 2000ms}) {
      int done = 0;
      const auto work = [&] {
        for (; done < 10 && runtime.wait(this_task::renew()); ++done) scene::pass(unit);
      };
      const task_result result =
          runtime.wait(tasks.run({"shop", "index"}, [&](task_window /*window*/) { return runtime.offload(work); }));
      CHECK(result.status == (unit < 1s ? task_status::succeeded : task_status::stopped));
      CHECK(done == (unit < 1s ? 10 : 1));
    }
  });
}

TEST_CASE("offloaded work waits for offloaded work, and for loads inside its own") {
  in_a_process([] {
    blocking_runtime runtime{1};
    const cache<int> prices{store::open(runtime.executor(), "memory://"), {.max_loads = 1}};
    const std::function<int(int)> price_of = [&](int depth) {
      const auto load = [&, depth] {
        return runtime.offload([&, depth] { return depth == 0 ? 1 : 1 + price_of(depth - 1); });
      };
      return runtime.wait(prices.get(std::to_string(depth), load)).value.value_or(-1000);
    };
    std::atomic<int> total = 0;
    at_once(300, [&] { total += runtime.wait(runtime.offload([&] { return price_of(3); })); });
    CHECK(total == 300 * 4);
  });
}

TEST_CASE("a drain ends every wait, but none while its offloaded function runs") {
  in_a_process([] {
    blocking_runtime runtime{2};
    const lock_provider locks{store::open(runtime.executor(), "memory://")};
    const acquire_result held = runtime.wait(locks.try_acquire("orders"));
    const deadline began = std::chrono::steady_clock::now();
    const auto ends_at = [&](const std::function<awaitable<void>()>& operation) {
      scene::pass(1ms);
      return std::async(std::launch::async, [&, operation] {
        try {
          runtime.wait(operation());
        } catch (const boost::system::system_error&) {
          return std::chrono::steady_clock::now() - began;
        }
        return began - std::chrono::steady_clock::now();
      });
    };
    const auto in_line = [&]() -> awaitable<void> { co_await locks.acquire("orders", forever); };
    auto waiter = ends_at(in_line);
    auto worker_in_line = ends_at([&] { return runtime.offload([&] { runtime.wait(in_line()); }); });
    auto deaf = ends_at([&] { return runtime.offload([&] { runtime.wait(deaf_to_cancellation()); }); });
    auto running = ends_at([&] { return runtime.offload([] { scene::pass(2s); }); });
    auto also_running = ends_at([&] { return runtime.offload([] { scene::pass(2s); }); });
    auto queued = ends_at([&] { return runtime.offload([] { scene::pass(1h); }); });
    CHECK_FALSE(runtime.drain(500ms));
    CHECK(about(waiter.get(), 500ms));
    CHECK(about(worker_in_line.get(), 500ms));
    CHECK(about(queued.get(), 500ms));
    CHECK(about(-running.get(), 2s));
    CHECK(about(-also_running.get(), 2s));
    CHECK(about(deaf.get(), 2s));
  });
}

TEST_CASE("a drain ends a wait whose function works for as long as it has its lease") {
  in_a_process([] {
    blocking_runtime runtime{1};
    const lock_provider locks{store::open(runtime.executor(), "memory://"), {.lease = 3s}};
    const acquire_result held = runtime.wait(locks.try_acquire("orders"));
    int steps = 0;
    const auto work = [&] {
      for (; held.lease.value().held() && steps < 1000; ++steps) scene::pass(100ms);
    };
    const std::future<void> worker = std::async(std::launch::async, [&] { runtime.wait(runtime.offload(work)); });
    CHECK_FALSE(runtime.drain(500ms));
    worker.wait();
    CHECK(steps <= 30);
  });
}
