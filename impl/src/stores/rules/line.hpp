// The timing of a lock's line, which is the same in every store.
#pragma once

#include <algorithm>
#include <fencepost/time.hpp>

namespace fencepost::detail {

/// How long a free lock is kept for the waiter that was woken, and so what a dead waiter costs the rest.
constexpr duration offer_length(duration lease) {
  return std::clamp<duration>(lease / 10, std::chrono::milliseconds{1}, std::chrono::milliseconds{500});
}

/// How many waiters behind an offer are told when their turn would come. Every waiter asks again within a third of a
/// lease, so one whose turn is later than that need not be told.
constexpr std::int64_t turns_told(duration lease) {
  return std::min<std::int64_t>((lease / 3 / offer_length(lease)) + 1, 64);
}

}  // namespace fencepost::detail
