#pragma once

#include <fencepost/fencepost.hpp>
#include <fencepost/properties/tested_cache.hpp>
#include <functional>

namespace fencepost::properties {

/// What the `snapshot` workload polls.
struct roster {
  std::int64_t fetch = -1;   ///< Names the fetch in the history.
  std::int64_t members = 0;  ///< They are numbered from 1 as they join.
};

/// How the standard workloads make what they test. Replace a field to put your own code under them:
///
///     mine.open_store = [](auto executor, auto url, auto) { return store{executor, std::make_shared<my_lock>(url)}; };
struct parts {
  using executor = boost::asio::any_io_executor;

  /// The library as it ships.
  parts();

  std::function<store(const executor&, std::string_view url, const store_options&)> open_store;
  std::function<lock_provider(const store&, const lock_options&)> make_locks;
  std::function<task_runner(const store&, const task_options&)> make_tasks;
  std::function<run_once_gate(const store&, const gate_definition&, const gate_options&)> make_gate;
  std::function<std::shared_ptr<tested_cache>(const store&, const cache_options&)> make_cache;
  std::function<breaker(const breaker_options&)> make_breaker;
  std::function<retry_policy(const retry_options&)> make_retry;
  std::function<snapshot<roster>(const executor&, const std::function<awaitable<roster>()>&, const snapshot_options&)>
      make_snapshot;
  /// What a holder shows to the resource.
  std::function<fencing_token(const lease&)> token_of;
  /// Whether a member that a snapshot lacks is dead, given when it was known to have joined.
  std::function<bool(const snapshot_times&, deadline joined)> absence_is_death;

  // Each run sets these, from what `suite::adapt` has replaced. What is only promised of the library's own stores and
  // primitives is not asked of yours.
  bool own_store = false;
  bool own_primitives = false;
};

}  // namespace fencepost::properties
