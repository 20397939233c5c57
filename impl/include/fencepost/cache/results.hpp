#pragma once

#include <cstdint>
#include <fencepost/breaker.hpp>
#include <optional>
#include <string>

namespace fencepost {

enum class cache_status : std::uint8_t {
  hit,          ///< With `bypassed`, it is a value that was kept for `outage_lifetime`.
  stale,        ///< Past its lifetime, within `max_stale`.
  loaded,       ///< By this call's loader, or by one that it shared.
  miss,         ///< From `peek`.
  not_yet,      ///< A load has started, and `wait_for_load` is off.
  overloaded,   ///< The queue of loads was full, or the wait in it ran out.
  timed_out,    ///< The load took longer than `load_timeout`.
  unavailable,  ///< The store failed, and `fail_open` is off.
};

struct cache_answer {
  cache_status status = cache_status::miss;
  bool bypassed = false;  ///< The store failed, or waits for an invalidation, so its entry was not seen.
  std::string error{};    ///< The store's, if it failed.
};

template <class T>
struct cache_result : cache_answer {
  std::optional<T> value{};  ///< For `hit`, `stale` and `loaded`.

  explicit operator bool() const { return value.has_value(); }
};

struct write_result {
  /// If not, this cache bypasses the entries concerned and keeps trying to remove them. Other nodes may still read
  /// them.
  bool acknowledged = false;
  std::string error{};

  explicit operator bool() const { return acknowledged; }
};

struct cache_statistics {
  std::uint64_t hits = 0;
  std::uint64_t stale_hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t bypasses = 0;  ///< Those of the misses that did not see the store.
  std::uint64_t loads = 0;
  std::uint64_t failed_loads = 0;
  std::uint64_t rejected_loads = 0;
  std::uint64_t store_failures = 0;

  // At this moment.
  std::uint64_t open_loads = 0;  ///< Queued, running or being written back.
  std::uint64_t pending_invalidations = 0;
};

struct cache_health {
  bool healthy = false;
  breaker_state circuit = breaker_state::closed;
  std::string detail{};  ///< Such as "circuit open".
  std::string cause{};   ///< If unhealthy, what the store said when it last failed, even behind an open circuit.
};

}  // namespace fencepost
