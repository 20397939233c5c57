#include "incidents/incidents.hpp"

#include <test_framework.hpp>

#include "contention/contention.hpp"
#include "kernel/kernel.hpp"

using namespace fencepost::bench;

TEST_CASE("a gate turns a fleet's 10,000 backend calls into 100") {
  CHECK(fleet_start(fleet_setting::ungated).at("backend_calls") == 10'000);
  const figures gated = fleet_start(fleet_setting::gated);
  CHECK(gated.at("backend_calls") == 100);
  CHECK(gated.at("nodes_started") == 100);
  CHECK(gated.at("nodes_with_2_reads_1_acquire_1_release") == 100);
  CHECK(gated.at("late_arrival_reads") == 1);
  CHECK(gated.at("late_arrival_acquires") == 0);
  CHECK(fleet_start(fleet_setting::gated_with_store_down).at("nodes_started") == 100);
}

TEST_CASE("a renewed lease frees a killed worker's tenant within 30 s, and outlasts a 6-hour run") {
  CHECK(killed_worker(false).at("locked_after_kill_s") >= 6599);
  const figures renewed = killed_worker(true);
  CHECK(renewed.at("locked_after_kill_s") > 0);
  CHECK(renewed.at("locked_after_kill_s") <= 30);
  CHECK(renewed.at("six_hour_run_kept_its_lease") == 1);
}

TEST_CASE("a paused holder loses an update unless the resource is fenced") {
  CHECK(paused_holder(false) == figures{{"acknowledged_updates", 2}, {"lost_updates", 1}});
  CHECK(paused_holder(true) == figures{{"acknowledged_updates", 1}, {"lost_updates", 0}});
}

TEST_CASE("a hanging Redis piles up reads that retry, and fails none that fail open") {
  const figures retrying = hanging_redis(false);
  CHECK(retrying.at("longest_wait_ms") >= 15'000);
  CHECK(retrying.at("most_waiting") >= 59'000);
  CHECK(retrying.at("failed_reads") > 10'000);

  const figures open = hanging_redis(true);
  CHECK(open.at("failed_reads") == 0);
  CHECK(open.at("longest_wait_ms") <= 250 + 1);  // The budget, and the database.
  CHECK(open.at("reads_that_an_open_circuit_did_not_delay") > 70'000);
  CHECK(open.at("probes") <= 4);  // One for each break.
  CHECK(open.at("hits_in_last_second") == 4000);
}

TEST_CASE("a snapshot turns a polling storm into one fetch a node and interval") {
  const figures storm = polling_storm(false);
  CHECK(storm.at("fetches") == 512 * 12);
  CHECK(storm.at("missed_heartbeats") > 0);
  CHECK(polling_storm(true) ==
        figures{{"fetches", 60}, {"fetches_per_node_per_interval", 1}, {"missed_heartbeats", 0}});
  CHECK(overlapping_callers(50, false) == figures{{"fetches", 1}, {"values", 50}, {"errors", 0}});
  CHECK(overlapping_callers(512, true) == figures{{"fetches", 1}, {"values", 0}, {"errors", 512}});
}

TEST_CASE("a cache's memory stays bounded through an hour-long outage") {
  const figures seen = long_outage();
  CHECK(seen.at("reads_answered") == 180'000);
  CHECK(seen.at("heap_growth_after_10_min_kib") < 1024);
}

TEST_CASE("the simulator's memory is flat over many worlds and over a day") {
  const figures seen = kernel_memory(2000);
  CHECK(seen.at("round_trips_in_the_day") > 1'000'000);
  CHECK(seen.at("growth_over_worlds_kib") < 16);
  CHECK(seen.at("growth_over_a_day_kib") < 16);
}

TEST_CASE("waiting in line is fair, and costs the same few commands however many wait") {
  const figures seen = contention({.clients = GENERATE(4U, 32U)});
  CHECK(seen.at("jain") > 0.99);
  CHECK(seen.at("commands_per_handoff") < 4);
}

TEST_CASE("an outage sheds the reads that a slow origin cannot serve, unless loaded values are kept") {
  CHECK(slow_origin({}).at("failed_percent") > 10);
  const figures kept = slow_origin(std::chrono::seconds{30});
  CHECK(kept.at("failed_percent") < 1);
  CHECK(kept.at("loads") == 2000);
}
