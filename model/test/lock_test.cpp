#include "story.hpp"

namespace {

constexpr lock_terms three_seconds{
    .lease = 3s, .renew_every = 1s, .setback = 200ms, .look_every = 500ms, .throttle_period = 1s};

struct lock_story : story {
  operation_id grant(const std::string& node, duration at, std::int64_t token) {
    return add(at - 2ms, at,
               {.node = node, .action = "acquire", .key = "k", .result = "acquired", .value = token, .span = 3s});
  }
  void then(operation_id granted, duration at, const std::string& action, const std::string& result = {},
            duration span = {}) {
    add(at, {.node = operations[granted].node,
             .action = action,
             .key = "k",
             .result = result,
             .span = span,
             .parent = granted});
  }
};

}  // namespace

TEST_CASE("mutual-exclusion rejects two valid leases") {
  lock_story run;
  const auto first = run.grant("a", 1s, 1);
  SECTION("after the first ran out") {
    run.grant("b", 4100ms, 2);
    CHECK(said(mutual_exclusion(run, three_seconds)) == "held");
  }
  SECTION("after a release") {
    run.then(first, 1500ms, "release");
    run.grant("b", 2s, 2);
    CHECK(said(mutual_exclusion(run, three_seconds)) == "held");
  }
  SECTION("within a renewal, with a pause for no excuse") {
    run.then(first, 2s, "look", {}, 3s);
    run.fault(effect::freezes | effect::hinders, "a", 2s, 6s);
    run.grant("b", 4100ms, 2);
    CHECK(said(mutual_exclusion(run, three_seconds)) == "broken: a and b both held \"k\" from 4.100 s to 5.000 s");
  }
  SECTION("after the store restarted empty") {
    run.fault(effect::empties, "redis", 1500ms, 1600ms);
    run.grant("b", 2s, 2);
    CHECK_THAT(said(mutual_exclusion(run, three_seconds)), has_text("excused"));
    CHECK_THAT(said(mutual_exclusion(run, {.lease = 3s, .waits_after_restart = true})), broken("both held"));
  }
}

TEST_CASE("fencing-monotonic rejects a token that does not rise") {
  lock_story run;
  run.grant("a", 1s, 5);
  run.grant("b", 5s, 6);
  CHECK(said(fencing_monotonic(run)) == "held");
  run.fault(effect::empties, "redis", 6s, 7s);
  run.grant("c", 9s, GENERATE(4, 6));
  CHECK_THAT(said(fencing_monotonic(run)), broken("after b had got 6"));
}

TEST_CASE("fenced-writes rejects a lost update") {
  story run;
  run.add(1s, {.action = "resource-write", .key = "k", .result = "accepted", .value = 1});
  run.add(2s, {.action = "resource-write", .key = "k", .result = "refused", .value = 1});
  CHECK(said(fenced_writes(run)) == "held");
  run.add(3s, {.action = "resource-write", .key = "k", .result = "accepted", .value = 1});
  CHECK_THAT(said(fenced_writes(run)), broken("was lost"));
}

TEST_CASE("stops-in-time rejects a late signal and an early release") {
  lock_story run;
  const auto held = run.grant("a", 1s, 1);
  SECTION("a late signal, unless the node was paused") {
    run.then(held, 5s, "signal", "expired");
    CHECK_THAT(said(stops_in_time(run, three_seconds)), broken("had not been told"));
    run.fault(effect::freezes, "a", 3s, 5s);
    CHECK(said(stops_in_time(run, three_seconds)) == "held");
  }
  SECTION("a release during the work") {
    run.add(1s, 2s, {.node = "a", .action = "work", .parent = held});
    run.then(held, 1500ms, "signal", "released");
    CHECK_THAT(said(stops_in_time(run, three_seconds)), broken("still running"));
  }
}

TEST_CASE("keeps-lease rejects a loss in a short outage") {
  lock_story run;
  run.then(run.grant("a", 1s, 1), 4s, "signal", "expired");
  run.fault(effect::hinders, "redis", 2s, 2500ms);
  CHECK_THAT(said(keeps_lease(run, three_seconds)), broken("time to renew"));
  run.fault(effect::hinders, "b", 2500ms, 4s);
  run.store.node = "redis";
  CHECK_THAT(said(keeps_lease(run, three_seconds)), broken("time to renew"));
  run.fault(effect::hinders, "redis", 2500ms, 4s);
  CHECK_THAT(said(keeps_lease(run, three_seconds)), has_text("excused"));
  CHECK(keeps_lease(run, three_seconds).counts == check_counts{.judged = 0, .excused = 1});
}

TEST_CASE("truthful rejects each kind of lie about a lock") {
  lock_story run;
  const auto held = run.grant("a", 1s, 1);
  run.add(2s, {.node = "b", .action = "acquire", .key = "k", .result = "busy"});
  run.add(2s, {.action = "throttle", .key = "k", .result = "acquired"});
  CHECK(said(truthful_locks(run, three_seconds)) == "held");
  std::string lie;
  SECTION("busy") {
    run.then(held, 2500ms, "release", "confirmed");
    run.add(3s, {.node = "b", .action = "acquire", .key = "k", .result = "busy"});
    lie = "nobody else held it";
  }
  SECTION("unavailable") {
    run.add(3s, {.node = "b", .action = "acquire", .key = "k", .result = "unavailable"});
    lie = "nothing had failed";
  }
  SECTION("renewed") {
    run.grant("b", 2500ms, 2);
    run.then(held, 3s, "look", {}, 3s);
    lie = "a renewed";
  }
  SECTION("released") {
    run.then(held, 2500ms, "release", "confirmed");
    run.add(3s, {.action = "inspect", .key = "k", .result = "held", .value = 1});
    lie = "still showed it";
  }
  SECTION("throttled") {
    run.add(2500ms, {.action = "throttle", .key = "k", .result = "acquired"});
    lie = "2 grants in one period";
  }
  SECTION("another's reply") {
    run.add(3s, {.action = "stamp", .value = 0});
    lie = "another request";
  }
  SECTION("not applied") {
    const auto stamp = run.add(3s, {.action = "stamp", .how = outcome::failed});
    run.add(4s, {.action = "stamp-found", .parent = stamp});
    lie = "never would";
  }
  CHECK_THAT(said(truthful_locks(run, three_seconds)), broken(lie));
}

TEST_CASE("recovers and no-leaks reject slow work and leftovers") {
  story run;
  run.add(1s, 3s, {.node = "a", .action = "recover"});
  run.add(9s, {.action = "audit", .key = "waiters"});
  CHECK(said(recovers(run, 2s)) == "held");
  CHECK_THAT(said(recovers(run, 1s)), broken("no progress"));
  CHECK(said(no_leaks(run)) == "held");
  run.add(9s, {.action = "audit", .key = "renewers", .value = 1});
  CHECK_THAT(said(no_leaks(run)), broken("renewers is 1"));
}
