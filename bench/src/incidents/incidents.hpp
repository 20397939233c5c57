#pragma once

#include "figures.hpp"

// Outages of a kind that services really have, each without and with the primitive that prevents it.
namespace fencepost::bench {

enum class fleet_setting : std::uint8_t { ungated, gated, gated_with_store_down };

/// 100 nodes start together, each wanting the same 100 indexes. One more starts when they are done.
figures fleet_start(fleet_setting setting);

/// A worker is killed 10 minutes into a task, under a fixed 2-hour lock or a 30 s lease that it renews.
/// Its successor then works for 6 hours.
figures killed_worker(bool renewed);

/// Two holders each add one to a counter. The first is paused past its 5 s lease between its read and its write.
figures paused_holder(bool fenced);

/// 4,000 reads a second, while Redis answers nothing for 20 s and the database is healthy.
figures hanging_redis(bool fails_open);

/// The same hang under 1,000 reads a second of 2,000 warm keys, with an origin that takes 20 ms, and so can serve only
/// half of them under the default cap on loads.
figures slow_origin(std::chrono::nanoseconds outage_lifetime);

/// For a minute, 512 timers over 5 nodes each want a table of 10,000 rows every 5 s.
figures polling_storm(bool shared);

/// How many fetches are made by this many callers of one snapshot at one instant.
figures overlapping_callers(int callers, bool fetch_fails);

/// A cache that is read and invalidated through an hour's outage, with ever new keys.
figures long_outage();

}  // namespace fencepost::bench
