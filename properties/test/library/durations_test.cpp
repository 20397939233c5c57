#include "scene.hpp"

TEST_CASE("the largest duration of any unit is a wait without end") {
  static_assert(duration{wait_time{std::chrono::hours::max()}} == forever);
  static_assert(duration{wait_time{std::chrono::seconds::min()}} < 0s);
  static_assert(duration{wait_time{3min}} == 180s);
  scene::on_each_store([](scene& run) {
    const lock_provider locks{run.where, {.timeout = forever}};
    acquire_result first = run(locks.try_acquire("orders"));
    auto second = run.start(locks.acquire("orders", std::chrono::milliseconds::max()));
    auto third = run.start(locks.acquire_all({"orders"}, std::chrono::seconds::max()));
    scene::pass(1min);
    first.lease.reset();
    CHECK(second.get());
    CHECK(third.get());
  });
}

TEST_CASE("a lifetime or a timeout may be forever, and a lease may not") {
  scene::on_each_store([](scene& run) {
    const cache<int> values{run.where,
                            {.lifetime = forever,
                             .max_stale = forever,
                             .store_budget = forever,
                             .queue_timeout = forever,
                             .load_timeout = forever,
                             .breaker = {.break_length = forever, .probe_timeout = forever},
                             .retry = {.max_delay = forever}}};
    CHECK(run(values.set("set", 1)));
    CHECK(run(values.get("loaded", []() -> awaitable<int> { co_return 2; })).value == 2);
    int steps = 0;
    const run_once_gate gate{run.where,
                             {.name = "indexes", .steps = {{"one", [&] { return counting(steps); }}}},
                             {.wait = forever, .marker_lifetime = forever, .timeout = forever}};
    CHECK(run(gate.run()) == gate_result::ran);
    scene::pass(24h);
    CHECK(run(values.peek("set")).status == cache_status::hit);
    CHECK(run(values.peek("loaded")).status == cache_status::hit);
    CHECK(run(gate.run()) == gate_result::skipped);
    CHECK_THROWS_WITH(lock_provider(run.where, {.lease = forever}), has_text("lease must be at most 10 years"));
  });
}
