/// Checkers for leases. They read these actions:
///
/// | action | result | fields | parent |
/// |---|---|---|---|
/// | `acquire` | `acquired`, `busy`, `unavailable`, `gave-up` | `token`, `time_left` | |
/// | `look` | | `time_left` | the `acquire` |
/// | `signal`, `status` | `expired`, `revoked`, `released`; for a status also `held` | `time_left` | the `acquire` |
/// | `renew` | `held`, `lost` | | the `acquire` |
/// | `release` | `confirmed`, `unconfirmed`, `dropped`, or nothing at the end of the work | | the `acquire` |
/// | `with-lock`, `work`, `stop` | | | the `acquire` |
/// | `inspect` | `held`, `free` | `token` | |
/// | `force-release` | `held`, `free` | | |
/// | `throttle` | `acquired`, `busy`, `unavailable` | `retry_after` | |
/// | `resource-write` | `accepted`, `refused` | the new `count` | |
/// | `stamp` | | `own_reply` | |
/// | `stamp-found` | | | the `stamp` whose record is in the store |
#pragma once

#include <fencepost/model/history.hpp>

namespace fencepost::model {

struct lock_terms {
  duration lease{};

  /// Zero if leases do not renew themselves without end.
  duration renew_every{};

  /// The most that one broken exchange delays a renewal.
  duration setback{};

  /// The longest that a holder goes without reading its clock.
  duration look_every{};

  /// How long a caller that has left may go on withdrawing its request.
  duration clean_up{};

  /// Whether the store grants nothing for one lease after a restart.
  bool waits_after_restart = false;

  std::size_t throttle_grants = 1;
  duration throttle_period{};
};

/// No two leases on a name are valid at once. Assumes that the store keeps its data and its clock.
[[nodiscard]] verdict mutual_exclusion(const history& run, const lock_terms& terms);

/// A grant that began after another returned has a higher token, and no two share one. Assumes that the store does
/// not both lose data and have its clock moved, and that the clock moves by less than a minute in all.
[[nodiscard]] verdict fencing_monotonic(const history& run);

/// Each accepted write raises its resource's count by one.
[[nodiscard]] verdict fenced_writes(const history& run);

/// A loss is signalled by the local deadline, time frozen aside, and a lock is released only after its work.
[[nodiscard]] verdict stops_in_time(const history& run, const lock_terms& terms);

/// A lease that renews itself survives faults that leave it time for one renewal.
[[nodiscard]] verdict keeps_lease(const history& run, const lock_terms& terms);

/// Each answer about a lock, a throttle or a stamp says what happened, and a loss is final.
[[nodiscard]] verdict truthful_locks(const history& run, const lock_terms& terms);

// The rest read `history::store_calls` too, and serve the locks of tasks and gates as well.

/// The options of a provider.
struct lease_terms {
  duration lease{};
  duration renew_every{};  ///< Zero if the holder renews by hand.
  duration max_hold = never.time;
  std::int64_t max_drift_ppm = 10'000;
  duration timeout{};
};

/// A waiter asks again when it is woken or was told to, and no sooner. A failure is retried until the wait is over.
/// Whatever may have left a trace in the store is withdrawn or released, and nothing else is.
[[nodiscard]] verdict lock_requests(const history& run, const lease_terms& terms);

/// A lease is renewed when that is due, again after a failure, and never after it has ended or past `max_hold`.
[[nodiscard]] verdict lease_renewals(const history& run, const lease_terms& terms);

/// What a caller is told is what the store's answers and the node's clock add up to, and work stops at a loss and only
/// then.
[[nodiscard]] verdict lease_reports(const history& run, const lease_terms& terms);

/// The observer hears of each loss, each run of failed renewals and each failed release, once, and of nothing else.
[[nodiscard]] verdict lease_events(const history& run, const lease_terms& terms);

/// Where the store wakes waiters, nobody gets a lock while one who was in line before it still waits. Assumes that the
/// waiter can be woken and claim the lock while an offer stands.
[[nodiscard]] verdict in_order(const history& run, const lease_terms& terms);

/// A released lock reaches a waiter within a few round trips, and one offer for each waiter that died.
[[nodiscard]] verdict prompt_handoff(const history& run, const lease_terms& terms);

}  // namespace fencepost::model
