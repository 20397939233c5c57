#pragma once

#include <map>
#include <string>

#include "primitives/record_editor.hpp"

namespace fencepost::detail {

/// A gate's record. With neither a fingerprint nor a destroyer it is a claim: nothing is known to have run.
struct marker {
  /// One that is unreadable, for whatever reason, is a claim. Running again is always safe.
  static marker decode(const record& found);

  [[nodiscard]] record_editor::replacement encode(duration lifetime) const;

  std::string fingerprint;

  /// Destructive work in progress, and how much longer each is believed without a sign of life.
  std::map<std::string, duration> destroyers;

  bool damaged = false;
};

}  // namespace fencepost::detail
