#pragma once

#include <cstdio>
#include <cstdlib>
#include <tuple>

namespace fencepost::sim::detail {

/// Aborts unless `holds`, in release builds too. Nothing that a node does may trip one.
inline void invariant(bool holds, const char* claim) {
  if (holds) [[likely]]
    return;
  std::ignore = std::fprintf(stderr, "fencepost simulator: broken invariant: %s\n", claim);
  std::abort();
}

}  // namespace fencepost::sim::detail
