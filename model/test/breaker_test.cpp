#include "story.hpp"

TEST_CASE("breaker-model rejects a wrong admission, transition or wait") {
  const breaker_terms terms{
      .threshold = 1, .break_length = 5s, .probe_timeout = 1s, .retries = 1, .first_delay = 100ms, .max_delay = 1s};
  story run;
  run.add(0s, {.action = "new-breaker"});
  const auto call = run.add(0s, {.action = "admit", .result = "admitted"});
  run.add(0s, 100ms, {.action = "attempt", .parent = call});
  const auto retry = run.add(170ms, 1s, {.action = "attempt", .parent = call});
  const auto trip = run.add(1s, {.action = "transition", .result = "open"});
  run.add(1s, {.action = "report", .result = "failure", .span = 1s, .parent = call});
  const auto refusal = run.add(2s, {.action = "admit", .result = "refused", .value = duration{4s}.count(), .span = 2s});
  CHECK(said(breaker_model(run, terms)) == "held");

  std::string complaint = "the model refused for 4.000 s";
  SECTION("admitted while open") { run.operations[refusal].result = "admitted"; }
  SECTION("the wrong time to try again") { run.operations[refusal].value = 1; }
  SECTION("the wrong transition") {
    run.operations[trip].result = "half-open";
    complaint = "transitions [half-open]";
  }
  SECTION("too short a wait") {
    run.operations[retry].start.time = 110ms;
    complaint = "before retry 1";
  }
  SECTION("too many attempts") {
    run.add(1200ms, {.action = "attempt", .parent = call});
    complaint = "more often";
  }
  CHECK_THAT(said(breaker_model(run, terms)), broken(complaint));
}

TEST_CASE("breaker-model rejects attempts that stop too soon or go on too long") {
  const breaker_terms terms{
      .threshold = 9, .retries = 2, .first_delay = 100ms, .max_delay = 1s, .attempt_timeout = 1s, .timeout = 5s};
  story run;
  run.add(0s, {.action = "new-breaker"});
  const auto call = run.add(0s, {.action = "admit", .result = "admitted"});
  const auto first = run.add(0s, 100ms, {.action = "attempt", .how = outcome::failed, .parent = call});
  const auto second = run.add(170ms, 200ms, {.action = "attempt", .parent = call});
  const auto report = run.add(200ms, {.action = "report", .result = "success", .span = 200ms, .parent = call});
  CHECK(said(breaker_model(run, terms)) == "held");

  std::string complaint = "tried again";
  SECTION("a retry after a success") { run.operations[first].how = outcome::ok; }
  SECTION("a retry after a fatal error") { run.operations[first].result = "fatal"; }
  SECTION("no retry") {
    run.operations[second].how = outcome::failed;
    run.operations[report].result = "failure";
    complaint = "given up";
  }
  SECTION("an early cancellation") {
    run.operations[first].result = "cancelled";
    complaint = "before its time was up";
  }
  SECTION("no timeout") {
    run.operations[second].end.time = 6s;
    run.lasts(7s);
    complaint = "past its timeout";
  }
  SECTION("a success that is reported as a failure") {
    run.operations[report].result = "failure";
    complaint = "as its last attempt did";
  }
  CHECK_THAT(said(breaker_model(run, terms)), broken(complaint));
}
