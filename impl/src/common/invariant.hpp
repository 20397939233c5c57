#pragma once

#include <cstdio>
#include <cstdlib>
#include <tuple>

namespace fencepost::detail {

/// Aborts unless `holds`, in release builds too. It is for our own mistakes: what a user gives goes to
/// `require`, and what a server says becomes a `store_error`.
inline void invariant(bool holds, const char* claim) {
  if (holds) [[likely]]
    return;
  std::ignore = std::fprintf(stderr, "fencepost: broken invariant: %s\n", claim);
  std::abort();
}

}  // namespace fencepost::detail
