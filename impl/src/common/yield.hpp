#pragma once

#include <atomic>
#include <cstdint>
#include <fencepost/awaitable.hpp>

namespace fencepost::detail {

/// Lets whatever else is ready on the caller's executor run, timers and sockets included.
awaitable<void> yield_now();

/// For calls that can end without suspending, since a loop of those would keep its thread from renewing any lease.
/// Yield after the work and not before, so that calls keep their order. Thread-safe.
///
///     if (yields_.due()) co_await yield_now();
class yield_counter {
 public:
  /// True for one call in 64.
  bool due() { return calls_.fetch_add(1, std::memory_order_relaxed) % period == period - 1; }

 private:
  static constexpr std::uint32_t period = 64;

  std::atomic<std::uint32_t> calls_ = 0;
};

}  // namespace fencepost::detail
