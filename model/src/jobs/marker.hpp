#pragma once

#include "history/query.hpp"

namespace fencepost::model::detail {

/// What a history says of a gate's marker.
class marker_history {
 public:
  marker_history(const history& run, duration marker_lifetime) : run_{&run}, lifetime_{marker_lifetime} {}

  /// The call whose marker for this definition surely stood from `from` to `to`, if the store kept it. Or null.
  [[nodiscard]] const operation* standing(std::int64_t definition, moment from, moment to) const;

  /// The last instant at which a gate or a destroy could touch the marker.
  [[nodiscard]] duration settled(const operation& call) const;

  [[nodiscard]] const descendants& family() const { return family_; }

 private:
  const history* run_;
  duration lifetime_;
  descendants family_{*run_};
};

}  // namespace fencepost::model::detail
