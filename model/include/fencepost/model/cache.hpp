/// Checkers for caches. Each value is named by the id of the `load` or `set` that made it.
///
/// | action | result | fields | parent |
/// |---|---|---|---|
/// | `get`, `peek` | a cache status, then ` bypassed` if it was; `load-failed`; `threw` | `source` | any `load` that it
/// is in | | `load` | ok if it gave a value; `cancelled` | `tags` | the `get` | | `set` | ok if acknowledged | `tags` |
/// | | `invalidate` | ok if acknowledged | the `tags` that it needs; an empty key matches all | | | `health` | ok if
/// healthy | | | | `statistic` | | `count`, of the `counter` in its key | |
///
/// A key that begins with `scope:` is private to a scope, so the empty key does not match it.
#pragma once

#include <fencepost/model/store.hpp>

namespace fencepost::model {

struct cache_terms {
  duration store_budget{};
  bool fails_open = true;

  /// Zero unless entries have a time to live.
  duration lifetime{};
  duration max_stale{};

  std::size_t max_loads = 10;
  duration load_timeout{};

  /// Whether the store is so small that it evicts.
  bool evicts = false;

  /// Whether the cache is the library's, so that its store calls, events and statistics are in the history.
  /// The fields below, and the checkers that say so, are only for that.
  bool traced = false;

  std::string_view name{};
  duration time_to_idle{};  ///< Zero unless entries have one.
  bool waits_for_load = true;
  std::size_t max_queued_loads = 1000;
  duration queue_timeout{};
  std::size_t max_pending_invalidations = 10'000;
  std::size_t consecutive_failures = 5;
  retry_terms retry{};
  duration outage_lifetime{};
};

/// No read fails because of the store, unless its node is running as many loads as it may, and no call waits for it
/// beyond its budget, time frozen aside.
[[nodiscard]] verdict fail_open(const history& run, const cache_terms& terms);

/// A read returns nothing older than an acknowledged write or invalidation before it, nor past its lifetime. A traced
/// cache does not return what its own unacknowledged writes have outdated either. One that cannot reach the store may
/// return what its node loaded within `outage_lifetime`, whatever other nodes have written.
/// Assumes that the store does not roll back.
[[nodiscard]] verdict freshness(const history& run, const cache_terms& terms);

/// A node runs one load for each key and generation, no more outermost ones than its cap, and no caller cancels one.
[[nodiscard]] verdict single_flight(const history& run, const cache_terms& terms);

/// A value belongs to its key, and a load's failure or timeout is reported only if there was one.
[[nodiscard]] verdict truthful_reads(const history& run);

/// Traced: a loaded value is written back, and a stored one is found until its lifetime ends or something removes it.
/// Assumes that the store keeps its data and its clock.
[[nodiscard]] verdict keeps_entries(const history& run, const cache_terms& terms);

/// Traced: each status follows from the store's answers and the options. A read bypasses the store, and a write goes
/// unacknowledged, only for a cause, and such a write is made up for.
[[nodiscard]] verdict truthful_statuses(const history& run, const cache_terms& terms);

/// Traced: loads start in order of arrival and as soon as there is room, the queue keeps to its length and its time,
/// and `overloaded` means that one of those was reached.
[[nodiscard]] verdict load_queue(const history& run, const cache_terms& terms);

/// Traced: the observer hears of each run of store failures, its end, and what the breaker does about it.
[[nodiscard]] verdict cache_events(const history& run, const cache_terms& terms);

/// Traced: the statistics count what happened.
[[nodiscard]] verdict cache_statistics(const history& run, const cache_terms& terms);

}  // namespace fencepost::model
