#pragma once

#include <cstdint>
#include <fencepost/time.hpp>

namespace fencepost::detail {

/// `first`, doubled once for each earlier failure, up to `most`.
constexpr duration doubled(duration first, duration most, std::uint32_t earlier_failures) {
  const bool fits = earlier_failures < 63 && first.count() <= (most.count() >> earlier_failures);
  return fits ? duration{first.count() << earlier_failures} : most;
}

}  // namespace fencepost::detail
