#pragma once

#include <chrono>
#include <concepts>
#include <utility>

namespace fencepost {

using duration = std::chrono::nanoseconds;
using deadline = std::chrono::steady_clock::time_point;
using wall_time = std::chrono::system_clock::time_point;

/// A wait or a lifetime without an end. Where sums of it are needed, it stands for ten years. A lease, the period of a
/// throttle or a schedule, and a first delay have to end, and refuse it.
/// In an option, write this and not `milliseconds::max()`, which overflows into a negative length and is refused.
inline constexpr duration forever = duration::max();

/// A parameter that takes any `std::chrono::duration`, and reads one that nanoseconds cannot hold, such as
/// `milliseconds::max()`, as `forever`.
class wait_time {
 public:
  constexpr wait_time() = default;

  template <std::convertible_to<duration> Length>
  constexpr wait_time(const Length& length) : length_{saturated(length)} {}

  constexpr operator duration() const { return length_; }

 private:
  template <std::integral Count, class Unit>
  static constexpr duration saturated(std::chrono::duration<Count, Unit> length) {
    constexpr auto most = forever.count() / std::ratio_divide<Unit, std::nano>::num;
    if (std::cmp_greater(length.count(), most)) return forever;
    return std::cmp_less(length.count(), -most) ? -forever : duration{length};
  }
  static constexpr duration saturated(duration length) { return length; }

  duration length_{};
};

/// The instant `length` from now, which for `forever` never comes.
[[nodiscard]] inline deadline deadline_after(wait_time wait) {
  const duration length = wait;
  const deadline now = std::chrono::steady_clock::now();
  return length >= deadline::max() - now ? deadline::max() : now + length;
}

}  // namespace fencepost
