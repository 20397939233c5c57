/// The checker for a breaker around retries. It reads these actions, each with the `steady_time` of its node:
///
/// | action | result | fields | parent |
/// |---|---|---|---|
/// | `new-breaker`, `isolate`, `reset` | | | |
/// | `admit` | `admitted`, `refused` | `nanoseconds_to_wait` | |
/// | `report` | `success`, `failure`, `neutral` | | the `admit` |
/// | `state` | `closed`, `open`, `half-open`, `isolated` | | |
/// | `transition` | the same | | |
/// | `attempt` | `fatal` if its exception is not to be retried | | the `admit` |
#pragma once

#include <fencepost/model/history.hpp>

namespace fencepost::model {

struct breaker_terms {
  /// Failures in a row, or with a `window` the least number of calls in it.
  std::size_t threshold = 5;
  duration window{};
  std::size_t percent = 50;

  duration break_length{};
  duration probe_timeout{};

  std::size_t retries = 0;
  duration first_delay{};
  duration max_delay{};

  /// With no `timeout`, how and when each attempt ended is not judged.
  duration attempt_timeout{};
  duration timeout{};
};

/// Every admission, transition and wait between attempts, and the end of each sequence of them, matches a reference
/// model.
[[nodiscard]] verdict breaker_model(const history& run, const breaker_terms& terms);

}  // namespace fencepost::model
