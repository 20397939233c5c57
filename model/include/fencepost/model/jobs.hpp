/// Checkers for tasks and gates. They read these actions:
///
/// | action | result | fields | parent |
/// |---|---|---|---|
/// | `task` | a task's status | | the `task` that it runs inside |
/// | `schedule` | | `period` | |
/// | `task-work` | ok if all of it was done; `threw` | `token`, and the `wall_time` at which its window ends | the
/// `task` or `schedule` | | `mark` | | the `wall_time` of the last success seen, or zero | | | `task-state` |
/// `running`, `idle` | `disabled` | | | `task-result` | a task's status | `token` | the `task-state` | | `disable`,
/// `enable` | ok if it was acknowledged | | | | `gate` | a gate's result, `threw`, or `refused` by
/// `gate_fallback::fail` | `definition` | | | `set-up` | ok if it was done | `definition` | the `gate` | | `destroy` |
/// its result, or `threw` | | | | `tear-down` | | | the `destroy` |
#pragma once

#include <fencepost/model/lock.hpp>

namespace fencepost::model {

/// A progress mark is the end of a window whose work was all done, and never goes back. The second assumes that the
/// store keeps its data.
[[nodiscard]] verdict task_progress(const history& run);

/// A skip has a set-up of its definition behind it, which no tear-down undid, and there is one set-up for each
/// definition and marker lifetime. Assumes that the store keeps its data and its clock, and that a process which
/// is tearing down can reach it.
[[nodiscard]] verdict run_once(const history& run, duration marker_lifetime);

// The rest read `history::store_calls` too.

/// A run's status is what became of its lease and its work. A disabled task does not run, and a schedule keeps its
/// period. A task's state shows the runs that were recorded, the newest `kept_results` of them.
[[nodiscard]] verdict truthful_tasks(const history& run, const lease_terms& terms, std::size_t kept_results);

/// The observer hears once of each run whose work threw.
[[nodiscard]] verdict task_events(const history& run);

struct gate_terms {
  enum class fallback_choice : std::uint8_t { proceed, skip, fail };

  lease_terms lock{};
  duration marker_lifetime{};
  fallback_choice fallback{};
};

/// A gate's result is what became of its lock, its steps and its marker. It falls back only for a cause, and as it was
/// told to. Work that undoes the set-up starts after one clear and is followed by another.
[[nodiscard]] verdict truthful_gates(const history& run, const gate_terms& terms);

/// A call reads the marker twice at most, and once if it was there from the start.
[[nodiscard]] verdict gate_cost(const history& run, const gate_terms& terms);

/// The observer hears once of each call that falls back.
[[nodiscard]] verdict gate_events(const history& run, const gate_terms& terms, std::string_view gate_name);

}  // namespace fencepost::model
