#pragma once

#include "history/query.hpp"

namespace fencepost::model::detail {

/// The attempts at each request, in the order of their first. Acquiring and renewing are left out, since each of their
/// attempts has a deadline of its own.
std::vector<store_calls> requests_of(const history& run);

/// The first call that shared this one's deadline, which may be itself.
const store_call& first_attempt(const history& run, const store_call& call);

/// How long the call's request had until its deadline when the call ended. A suspend stops that clock.
duration time_left_after(const history& run, const store_call& call);

/// Whether the call is one of those that now and then try a release again, once its whole `timeout` has gone by.
bool is_late_release(const history& run, const store_call& call, duration timeout);

/// For each store call, how many others were open at some time while it was.
std::vector<std::size_t> overlaps_of(const history& run);

}  // namespace fencepost::model::detail
