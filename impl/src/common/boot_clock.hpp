#pragma once

#include <ctime>
#include <fencepost/time.hpp>
#include <tuple>

namespace fencepost::detail {

/// A clock that never goes back and runs through suspend.
struct boot_clock {
  using duration = fencepost::duration;
};
using boot_time = std::chrono::time_point<boot_clock>;

inline boot_time boot_now() {
#ifdef CLOCK_BOOTTIME
  constexpr clockid_t clock = CLOCK_BOOTTIME;
#else
  constexpr clockid_t clock = CLOCK_MONOTONIC;  // Runs through sleep on macOS.
#endif
  timespec time{};
  std::ignore = clock_gettime(clock, &time);
  return boot_time{std::chrono::seconds{time.tv_sec} + duration{time.tv_nsec}};
}

}  // namespace fencepost::detail
