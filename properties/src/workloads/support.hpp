#pragma once

#include <algorithm>
#include <fencepost/model.hpp>
#include <fencepost/properties/parts.hpp>
#include <fencepost/properties/stage.hpp>
#include <fencepost/properties/workload.hpp>

#include "staging/staged_store.hpp"

// What the standard workloads share.
namespace fencepost::properties::internal {

using namespace std::chrono_literals;

namespace act = model::act;
namespace field = model::field;
namespace res = model::res;
using model::entry;

inline constexpr model::outcome went_well = model::outcome::ok;
inline constexpr model::outcome went_wrong = model::outcome::failed;
inline constexpr model::outcome in_doubt = model::outcome::unknown;

/// What a workload's own work throws when it is told to fail, or its backend does.
struct work_failure : std::runtime_error {
  explicit work_failure(const std::string& message = "the work failed") : std::runtime_error{message} {}
};

/// Starts a coroutine beside the steps. An exception that leaves it is a crash.
void start_beside(const boost::asio::any_io_executor& executor, awaitable<void> work);

/// The deadline of a call in this step: its own, or the step's patience, since a cancellation ends a call at once.
inline duration limit_in(const step& next, duration own) {
  return next.patience == duration::zero() ? own : std::min(own, next.patience);
}

/// Ends a call that gave an error, so that a checker can hold it to what the error says.
void end_with(call& asked, const store_error& error);

inline std::int64_t number_of(fencing_token token) { return static_cast<std::int64_t>(token.value); }

/// The longest that the option `timeout` is drawn.
inline constexpr duration longest_timeout = 2s;

/// Adds the options of a workload that is built on leases, and those of its store. `observer` is the default.
std::vector<option> with_lease_options(std::vector<option> others, const char* observer);

/// The shape of such a workload.
shape lease_shape(const settings& chosen);

/// The properties that such a workload must declare, after its `own`.
std::vector<std::string> with_lease_properties(std::vector<std::string> own);

/// Judges all that its locks ask of the store, and tell their callers and their observer.
void check_leases(stage& run, const staged_store& where, const model::lease_terms& terms);

/// The same for the line, if its locks wait.
void check_waiting(stage& run, const staged_store& where, const model::lease_terms& terms);

}  // namespace fencepost::properties::internal
