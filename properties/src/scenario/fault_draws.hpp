#pragma once

#include <fencepost/properties/generate.hpp>
#include <fencepost/sim/random.hpp>

namespace fencepost::properties::internal {

inline bool is_cluster(const shape& form) { return form.cluster && form.servers.size() > 1; }

/// Faults for the clients and steps of `script`. `form.horizon` has been chosen.
std::vector<sim::fault> draw_faults(const scenario& script, const shape& form, sim::random source,
                                    search_techniques techniques);

}  // namespace fencepost::properties::internal
