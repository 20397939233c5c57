#include "scene.hpp"

TEST_CASE("a lock is tried once, or waited for up to a timeout or forever") {
  scene::on_each_store([](scene& run) {
    const lock_provider locks{run.where};
    auto first = run(locks.try_acquire("orders"));
    CHECK(first.lease.value().name() == "orders");
    CHECK(first.lease->owner().text.size() == 32);
    CHECK(about(30s - first.lease->time_left(), 300ms));
    CHECK(run(locks.try_acquire("orders")).status == lock_status::busy);
    run.lap();
    CHECK(run(locks.acquire("orders", 2s)).status == lock_status::busy);
    CHECK(about(run.lap(), 2s));
    auto patient = run.start(locks.acquire("orders", forever));
    scene::pass(1h);
    const fencing_token token = first.lease->token();
    run.lap();
    first.lease.reset();
    CHECK(run.lap() == 0s);
    CHECK(patient.get().lease.value().token() > token);
    CHECK(about(run.lap(), 0s));
  });
  STATIC_REQUIRE(!std::is_copy_constructible_v<lease> && std::is_nothrow_move_constructible_v<lease>);
}

TEST_CASE("an outage is unavailable, within the timeout, and a cancellation is neither") {
  scene::on_redis([](scene& run) {
    const lock_provider locks{run.where};
    run.inject(GENERATE(fault_kind::refusing_outage, fault_kind::hanging_outage));
    const auto got = run(locks.try_acquire("orders"));
    CHECK(got.status == lock_status::unavailable);
    CHECK_THAT(got.error, has_text("Redis at redis:6379"));
    CHECK(run.lap() <= 5001ms);
    CHECK(run.cancels(1s, locks.acquire("orders", forever)));
    CHECK(about(run.lap(), 1s));
  });
}

TEST_CASE("a lease renews at a third of its length, by hand, or up to a maximum hold") {
  scene::on_each_store([](scene& run) {
    const auto by_itself = run(lock_provider{run.where}.try_acquire("a"));
    const auto by_hand = run(lock_provider{run.where, {.auto_renew = false}}.try_acquire("b"));
    const auto limited = run(lock_provider{run.where, {.max_hold = 15s}}.try_acquire("c"));
    run.lap();
    scene::pass(9s);
    CHECK(by_itself.lease.value().time_left() < 21s);
    scene::pass(2s);
    CHECK(by_itself.lease->time_left() > 28s);
    CHECK(by_hand.lease.value().time_left() < 19s);
    CHECK(run(by_hand.lease->renew()));
    CHECK(run(limited.lease.value().until_lost()) == lease_status::expired);
    CHECK(about(run.lap(), 10s + 29'690ms));
    CHECK(run(by_hand.lease->until_lost()) == lease_status::expired);
    CHECK_FALSE(run(by_hand.lease->renew()));
    CHECK(by_itself.lease->held());
  });
}

TEST_CASE("a failed renewal is retried until the deadline, and each cause is reported once") {
  scene::on_redis([](scene& run) {
    const auto got = run(lock_provider{run.where}.try_acquire("orders"));
    const cache<int> neighbour{run.where, {.breaker = {.consecutive_failures = 1, .break_length = 1h}}};
    run.inject(fault_kind::refusing_outage, 25s);
    CHECK_FALSE(run(neighbour.health()).healthy);
    scene::pass(40s);
    CHECK(run(neighbour.health()).circuit == breaker_state::open);
    CHECK(got.lease.value().held());
    CHECK(run.heard(event_kind::renewal_failed) == 1);
    CHECK(run.heard(event_kind::renewal_recovered) == 1);

    run.inject(fault_kind::hanging_outage);
    const duration left = got.lease->time_left();
    run.lap();
    CHECK(run(got.lease->until_lost()) == lease_status::expired);
    CHECK(run.lap() == left);
    run.heal();
    CHECK_FALSE(run(got.lease->renew()));
    CHECK(run.heard(event_kind::lease_lost) == 1);
  });
}

TEST_CASE("a lease counts from the send, and runs out during a suspend") {
  scene::on_redis([](scene& run) {
    run.inject(fault_kind::hanging_outage, 1s);
    const auto got = run(lock_provider{run.where}.try_acquire("orders"));
    CHECK(got.lease.value().time_left() < 28'700ms);
    run.inject(fault_kind::suspend, 30s, "app");
    CHECK(got.lease->time_left() == 0s);
  });
}

TEST_CASE("only its owner renews or releases a lock, and a repeated request gets the same grant") {
  scene::on_each_store([](scene& run) {
    lock_store& locks = *run.where.locks;
    const lock_request mine{.key = "k", .owner = {"me"}, .lease = 1min};
    const lock_request theirs{.key = "k", .owner = {"them"}, .lease = 1min};
    const auto token = run(locks.acquire(mine, deadline::max()))->token;
    CHECK(token.has_value());
    CHECK(run(locks.acquire(mine, deadline::max()))->token == token);
    CHECK_FALSE(run(locks.renew(theirs, deadline::max())).value());
    CHECK_FALSE(run(locks.release(theirs, deadline::max())).value());
    CHECK(run(locks.release(mine, deadline::max())).value());
    CHECK_FALSE(run(locks.renew(mine, deadline::max())).value());
  });
}

TEST_CASE("waiters are woken in order, without polling, past one that has left") {
  scene::on_each_store([](scene& run) {
    auto first = run(lock_provider{run.where}.try_acquire("orders"));
    std::vector<int> order;
    std::vector<std::future<work_result>> waiters;
    for (int place = 0; place < 5; ++place) {
      waiters.push_back(
          run.start(lock_provider{run.another()}.with_lock("orders", [&order, place](const lease& /*held*/) {
            order.push_back(place);
            return sleep_for(1ms);
          })));
      CHECK(run.cancels(20ms, lock_provider{run.where}.acquire("orders", forever)));
    }
    scene::pass(100ms);
    const std::uint64_t before = run.commands();
    scene::pass(5s);
    CHECK(run.commands() == before);
    run.lap();
    first.lease.reset();
    for (auto& each : waiters) CHECK(each.get());
    CHECK(run.lap() < 50ms);
    CHECK(order == std::vector{0, 1, 2, 3, 4});
  });
}

TEST_CASE("a silent holder costs one lease, and a silent waiter half a second") {
  scene::on_each_store([](scene& run) {
    lock_store& locks = *run.where.locks;
    const lock_request holder{.key = "lock:default:orders", .owner = {"holder"}, .lease = 30s};
    const lock_request waiter{.key = holder.key, .owner = {"waiter"}, .lease = 60s, .wait = true};
    const auto deaf = locks.watch(waiter.owner, [](duration /*after*/) {});
    run(locks.acquire(holder, deadline::max()));
    run(locks.acquire(waiter, deadline::max()));
    CHECK(run(lock_provider{run.where}.acquire("orders", forever)));
    CHECK(about(run.lap(), 30'500ms));
  });
}

TEST_CASE("each dead waiter costs one offer, however many there are") {
  scene::on_each_store([](scene& run) {
    lock_store& locks = *run.where.locks;
    const lock_provider provider{run.where};
    auto first = run(provider.try_acquire("orders"));
    std::vector<std::shared_ptr<void>> deaf;
    for (const char* name : {"b", "c", "d", "e", "f", "g"}) {
      const lock_request waiter{.key = "lock:default:orders", .owner = {name}, .lease = 30s, .wait = true};
      deaf.push_back(locks.watch(waiter.owner, [](duration /*after*/) {}));
      run(locks.acquire(waiter, deadline::max()));
    }
    auto waiting = run.start(provider.acquire("orders", forever));
    run.lap();
    first.lease.reset();
    CHECK(waiting.get());
    CHECK(about(run.lap(), 6 * 500ms));
  });
}

TEST_CASE("a release outlasts an outage that is shorter than its timeout") {
  scene::on_redis([](scene& run) {
    const lock_provider locks{run.where};
    const auto first = run(locks.try_acquire("orders"));
    run.inject(fault_kind::kill, 1s);
    scene::pass(10ms);
    CHECK(run(first.lease->release()));
    CHECK(run(locks.try_acquire("orders")));
  });
}

TEST_CASE("waiters poll a store that cannot wake them") {
  struct mute_store : lock_store {
    std::shared_ptr<lock_store> real;
    std::vector<deadline> asked;
    awaitable<store_result<lock_answer>> acquire(const lock_request& request, deadline by) override {
      asked.push_back(std::chrono::steady_clock::now());
      return real->acquire(request, by);
    }
    awaitable<store_result<bool>> renew(const lock_request& request, deadline by) override {
      return real->renew(request, by);
    }
    awaitable<store_result<bool>> release(const lock_request& request, deadline by) override {
      return real->release(request, by);
    }
  };
  scene::on_each_store([](scene& run) {
    const auto mute = std::make_shared<mute_store>();
    mute->real = run.where.locks;
    auto first = run(lock_provider{run.where}.try_acquire("orders"));
    auto waiting = run.start(lock_provider{store{run.where.executor, mute}}.acquire("orders", forever));
    scene::pass(5s);
    run.lap();
    first.lease.reset();
    CHECK(waiting.get());
    CHECK(run.lap() < 260ms);
    CHECK(mute->asked.at(15) - mute->asked.at(14) != mute->asked.at(16) - mute->asked.at(15));
  });
}

TEST_CASE("with_lock stops its work at a loss, and releases only after the work has ended") {
  scene::on_each_store([](scene& run) {
    const lock_provider locks{run.where, {.lease = 3s}};
    auto lost = run.start(locks.with_lock("orders", [](const lease& /*held*/) { return sleep_for(1h); }));
    CHECK(run(locks.force_release("orders")).value());
    CHECK(lost.get().lost);
    CHECK(about(run.lap(), 1s));

    const auto slow_to_stop = [](const lease& /*held*/) -> awaitable<void> {
      co_await boost::asio::this_coro::reset_cancellation_state(boost::asio::disable_cancellation{});
      co_await sleep_for(10s);
    };
    auto cancelled =
        std::async(std::launch::async, [&] { return run.cancels(1s, locks.with_lock("orders", slow_to_stop)); });
    scene::pass(2s);
    CHECK(run(locks.acquire("orders", forever)));
    CHECK(about(run.lap(), 10s));
    CHECK(cancelled.get());
    CHECK_THROWS_WITH(run(locks.with_lock("orders", [](const lease& /*held*/) { return failing(); })), "broken");
    CHECK_FALSE(run(locks.inspect("orders")).value());
  });
}

TEST_CASE("several names are taken in order, all or none") {
  scene::on_each_store([](scene& run) {
    const lock_provider locks{run.where};
    auto held = run(locks.try_acquire("b"));
    CHECK(run(locks.inspect("b")).value().value().token == held.lease.value().token());
    CHECK(run(locks.acquire_all({"b", "ab"}, 1s)).status == lock_status::busy);
    CHECK_FALSE(run(locks.inspect("ab")).value());
    held.lease.reset();
    const auto all = run(locks.acquire_all({"b", "ab", "b"}, 1s));
    CHECK(all.leases.size() == 2);
    CHECK(all.leases.at(0).name() == "ab");
  });
}

TEST_CASE("a throttle makes so many grants in any period") {
  scene::on_each_store([](scene& run) {
    const lock_provider locks{run.where};
    CHECK(run(locks.throttle("mail", 2, 10s)));
    scene::pass(4s);
    CHECK(run(locks.throttle("mail", 2, 10s)));
    const auto refused = run(locks.throttle("mail", 2, 10s));
    CHECK(refused.status == lock_status::busy);
    CHECK(about(6s, refused.retry_after));
    scene::pass(refused.retry_after);
    CHECK(run(locks.throttle("mail", 2, 10s)));
    CHECK_FALSE(run(locks.throttle("mail", 2, 10s)));
  });
}

TEST_CASE("different names and namespaces are different locks, whatever bytes they hold") {
  scene::on_each_store([](scene& run) {
    using namespace std::string_literals;
    lock_providers providers;
    std::vector<acquire_result> held;
    for (const char* space : {"a", "a:", "a:b", "a\\"}) {
      providers.add(space, lock_provider{run.where, {.name_space = space}});
      for (const std::string& name :
           {"b"s, ":b"s, "b:b"s, "B"s, "b\0"s, "b\0c"s, "b}:lock"s, "b}:queue"s, "\xff\r\n']]"s}) {
        CHECK(held.emplace_back(run(providers.at(space).try_acquire(name))));
      }
    }
    CHECK_THROWS_WITH(providers.at("c"), has_text("no lock provider is named \"c\""));
  });
}
