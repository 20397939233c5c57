/// Checkers for `history::store_calls`, whichever primitive made them. They also read these actions:
///
/// | action | result | fields |
/// |---|---|---|
/// | any | `not-applied` for an error that says that nothing happened | |
/// | `open-store` | | |
/// | `usage` | | `count`, of the `counter` in its key |
/// | `drill` | ok if every answer was right. Else what was wrong, after `local` if it used no network | `count` of
/// right answers |
#pragma once

#include <fencepost/model/history.hpp>

namespace fencepost::model {

/// How a primitive tries a store call again.
struct retry_terms {
  duration timeout{};  ///< For all the attempts.
  std::size_t retries = 3;
  duration first_delay{};
  duration max_delay{};

  /// Whether a call that finishes or undoes work goes on for the whole timeout, however many retries that takes.
  bool persists = true;
};

/// Every store call ends by its deadline, time frozen aside.
[[nodiscard]] verdict store_calls_in_time(const history& run);

/// A store call fails only under a fault between its node and the store, or for want of time. `closed_after_restart`
/// is how long a store that has restarted may grant no lock.
[[nodiscard]] verdict errors_have_causes(const history& run, duration closed_after_restart);

/// An error says "not applied" only if no attempt changed anything, or still might.
[[nodiscard]] verdict not_applied_is_true(const history& run);

/// The observer hears of a damaged record only after a fault has damaged one.
[[nodiscard]] verdict damage_is_real(const history& run);

/// A store whose settings let it evict says so once, at its first lock, and no other does.
[[nodiscard]] verdict eviction_warnings(const history& run, bool evicts);

/// A call that failed is tried again after a wait that doubles, and is not given up early. Acquiring and renewing have
/// rules of their own, in `lock_requests` and `lease_renewals`.
[[nodiscard]] verdict store_retries(const history& run, const retry_terms& terms);

/// The server's counts of commands and connections are within the budget of the calls that were made.
[[nodiscard]] verdict wire_cost(const history& run);

/// Every answer in a drill was the known one. Assumes that the store keeps its data and its clock, and that no fault
/// slows the drill.
[[nodiscard]] verdict drills_pass(const history& run);

}  // namespace fencepost::model
