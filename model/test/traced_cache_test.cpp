// The checkers that read a cache's store calls.
#include "story.hpp"

namespace {

cache_terms traced_terms() {
  return {.store_budget = 1s,
          .lifetime = 10s,
          .max_loads = 1,
          .load_timeout = 5s,
          .traced = true,
          .name = "c",
          .max_queued_loads = 1,
          .queue_timeout = 2s,
          .retry = {.timeout = 1s, .retries = 0}};
}

struct traced_story : story {
  traced_story() { add(0s, {.node = "a", .action = "open-store"}); }

  /// A `get` whose look at the store takes 2 ms.
  operation_id get(duration from, duration to, const std::string& result, store_reply reply,
                   const std::string& key = "k") {
    const auto asked = add(from, to, {.node = "a", .action = "get", .key = key, .result = result});
    call(from, from + 2ms, {.verb = store_verb::claim, .key = "cache:c:key:" + key, .reply = reply, .caller = asked});
    return asked;
  }

  operation_id load(duration from, duration to, operation_id asked) {
    operations[asked].value = static_cast<std::int64_t>(operations.size());
    return add(from, to, {.node = "a", .action = "load", .key = operations[asked].key, .parent = asked});
  }
};

}  // namespace

TEST_CASE("keeps-entries rejects a value that is not written back, or not found again") {
  traced_story run;
  const auto value = run.load(2ms, 1s, run.get(0s, 1s, "loaded", store_reply::no));
  run.lasts(2s);
  CHECK_THAT(said(keeps_entries(run, traced_terms())), broken("was not written back"));
  run.call(1s, 1002ms,
           {.verb = store_verb::write,
            .key = "cache:c:key:k",
            .reply = store_reply::yes,
            .token = static_cast<std::int64_t>(value)});
  CHECK(said(keeps_entries(run, traced_terms())) == "held");
  run.get(3s, 3002ms, "not-yet", store_reply::no);
  CHECK_THAT(said(keeps_entries(run, traced_terms())), broken("did not find the value"));
  run.fault(effect::erases, "redis", 2s, 2s);
  CHECK_THAT(said(keeps_entries(run, traced_terms())), has_text("excused"));
}

TEST_CASE("single-flight rejects a second load during an outage") {
  traced_story run;
  run.fault(effect::hinders, "redis", 0s, 5s);
  run.load(2ms, 2s, run.get(0s, 2s, "loaded bypassed", store_reply::not_applied));
  cache_terms terms = traced_terms();
  terms.max_loads = 10;
  CHECK(said(single_flight(run, terms)) == "held");
  run.load(1002ms, 3s, run.get(1s, 3s, "loaded bypassed", store_reply::not_applied));
  CHECK_THAT(said(single_flight(run, terms)), broken("second load"));
}

TEST_CASE("truthful rejects a needless bypass, an ignored fail_open, and a write that is never made up for") {
  traced_story run;
  cache_terms terms = traced_terms();
  SECTION("a bypass") {
    run.get(0s, 10ms, "loaded bypassed", store_reply::no);
    CHECK_THAT(said(truthful_statuses(run, terms)), broken("nothing kept it from the store"));
  }
  SECTION("fail_open") {
    run.get(0s, 10ms, "loaded bypassed", store_reply::unknown);
    CHECK(said(truthful_statuses(run, terms)) == "held");
    terms.fails_open = false;
    CHECK_THAT(said(truthful_statuses(run, terms)), broken("fail_open is off"));
  }
  SECTION("a debt") {
    const auto write = run.add(0s, 10ms, {.node = "a", .action = "invalidate", .key = "k", .how = outcome::failed});
    run.call(0s, 9ms,
             {.verb = store_verb::erase, .key = "cache:c:key:k", .reply = store_reply::unknown, .caller = write});
    run.add(9s, {.node = "a", .action = "audit"});
    CHECK_THAT(said(truthful_statuses(run, terms)), broken("never removed"));
    run.call(1s, 1002ms,
             {.verb = store_verb::erase, .key = "cache:c:key:k", .reply = store_reply::yes, .background = true});
    CHECK(said(truthful_statuses(run, terms)) == "held");
  }
}

TEST_CASE("in-order rejects an overload, or a wait, with room to spare") {
  traced_story run;
  run.load(2ms, 1s, run.get(0s, 1s, "loaded", store_reply::no));
  SECTION("an overload") {
    if (GENERATE(false, true)) {
      run.load(1s, 2s, run.get(100ms, 2s, "loaded", store_reply::no, "l"));
      run.get(200ms, 202ms, "overloaded", store_reply::no, "m");
      CHECK(said(load_queue(run, traced_terms())) == "held");
    } else {
      run.get(200ms, 202ms, "overloaded", store_reply::no, "m");
      CHECK_THAT(said(load_queue(run, traced_terms())), broken("neither limit"));
    }
  }
  SECTION("a wait") {
    run.load(1500ms, 2s, run.get(100ms, 2s, "loaded", store_reply::no, "l"));
    CHECK_THAT(said(load_queue(run, traced_terms())), broken("while there was room"));
  }
}

TEST_CASE("events rejects a failure of the store that is not told, and a count that is wrong") {
  traced_story run;
  run.get(0s, 10ms, "loaded bypassed", store_reply::unknown);
  CHECK_THAT(said(cache_events(run, traced_terms())), broken("did not say that its store had failed"));
  run.event(2ms, "cache-bypassed", "c");
  CHECK(said(cache_events(run, traced_terms())) == "held");

  run.add(9s, {.node = "a", .action = "statistic", .key = "hits"});
  const auto misses = run.add(9s, {.node = "a", .action = "statistic", .key = "misses", .value = 1});
  CHECK(said(cache_statistics(run, traced_terms())) == "held");
  run.operations[misses].value = 2;
  CHECK_THAT(said(cache_statistics(run, traced_terms())), broken("2 misses"));
}

TEST_CASE("a value is kept through an outage for its stated time, no longer and no less") {
  traced_story run;
  cache_terms terms = traced_terms();
  terms.outage_lifetime = 3s;
  const auto value = run.load(2ms, 1s, run.get(0s, 1001ms, "loaded bypassed", store_reply::not_applied));
  run.add(1100ms, {.node = "b", .action = "invalidate", .key = "k"});
  run.operations[run.get(2s, 2002ms, "hit bypassed", store_reply::not_applied)].value =
      static_cast<std::int64_t>(value);
  CHECK(said(freshness(run, terms)) == "held");
  SECTION("longer") {
    run.operations[run.get(4s, 4002ms, "hit bypassed", store_reply::not_applied)].value =
        static_cast<std::int64_t>(value);
    CHECK_THAT(said(freshness(run, terms)), broken("against an outage_lifetime"));
  }
  SECTION("less") {
    run.load(2502ms, 3s, run.get(2500ms, 3s, "loaded bypassed", store_reply::not_applied));
    CHECK_THAT(said(single_flight(run, terms)), broken("again in an outage"));
  }
}

TEST_CASE("fail-open rejects a read that is shed with room for its load") {
  traced_story run;
  run.get(100ms, 102ms, "overloaded bypassed", store_reply::not_applied);
  run.lasts(2s);
  CHECK_THAT(said(fail_open(run, traced_terms())), broken("with room for more loads"));
  run.load(2ms, 1s, run.get(0s, 1s, "loaded bypassed", store_reply::not_applied, "l"));
  CHECK(said(fail_open(run, traced_terms())) == "held");
}

TEST_CASE("in-order rejects a nested load that queues, and the cap does not count one") {
  traced_story run;
  const auto outer = run.load(2ms, 3s, run.get(0s, 3s, "loaded", store_reply::no));
  const auto inner = run.get(10ms, 2s, "loaded", store_reply::no, "part");
  run.operations[inner].parent = outer;
  const auto part = run.load(12ms, 2s, inner);
  CHECK(said(load_queue(run, traced_terms())) == "held");
  CHECK(said(single_flight(run, traced_terms())) == "held");
  run.operations[part].start.time = 1s;
  CHECK_THAT(said(load_queue(run, traced_terms())), broken("had to queue"));
}
