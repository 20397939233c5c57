#pragma once

#include <cstdio>
#include <cstdlib>
#include <tuple>

namespace fencepost::model::detail {

/// Aborts unless `holds`, in release builds too. No history, however wrong, may trip one.
inline void invariant(bool holds, const char* claim) {
  if (holds) [[likely]]
    return;
  std::ignore = std::fprintf(stderr, "fencepost model: broken invariant: %s\n", claim);
  std::abort();
}

}  // namespace fencepost::model::detail
