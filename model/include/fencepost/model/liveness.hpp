#pragma once

#include <fencepost/model/history.hpp>

namespace fencepost::model {

/// Every `recover`, which is a client's work after the last fault, ended well within `bound`.
[[nodiscard]] verdict recovers(const history& run, duration bound);

/// Every `audit`, which counts in `value` the things of the kind `key` that are left at rest, found none.
[[nodiscard]] verdict no_leaks(const history& run);

/// Every operation that has a `limit` ended within it. Time frozen does not count, nor that of its children, which are
/// the work that it was given.
[[nodiscard]] verdict in_time(const history& run);

}  // namespace fencepost::model
