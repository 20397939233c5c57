// The timing of a lock's line, which is the same in every store.
#pragma once

#include <algorithm>
#include <fencepost/time.hpp>

namespace fencepost::detail {

/// How long a free lock is kept for the waiter that was woken, and so what a dead waiter costs the rest.
constexpr duration offer_length(duration lease) {
  return std::clamp<duration>(lease / 10, std::chrono::milliseconds{1}, std::chrono::milliseconds{500});
}

/// The longest that a waiter goes without asking again, which is what a lost wake-up costs. It is 63 offers at most, so
/// that a release need not tell more of a long line.
constexpr duration longest_silence(duration lease) { return std::min(lease / 3, 63 * offer_length(lease)); }

/// How many waiters behind an offer are told when their turn would come. Any other will have asked again by then.
constexpr std::int64_t turns_told(duration lease) { return (longest_silence(lease) / offer_length(lease)) + 1; }

}  // namespace fencepost::detail
