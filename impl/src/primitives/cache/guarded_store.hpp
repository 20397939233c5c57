#pragma once

#include <fencepost/cache/options.hpp>
#include <fencepost/store/record_store.hpp>

#include "primitives/retrying.hpp"

namespace fencepost::detail {

/// A cache's way to its store: a breaker around retries around a timeout. It throws only for a cancellation.
/// Thread-safe.
class guarded_store {
 public:
  using found_records = std::vector<std::optional<record>>;

  guarded_store(std::shared_ptr<record_store> records, const cache_options& options);

  /// Draws each query's fresh revision anew for each attempt, so that a late attempt brings no old one back.
  awaitable<store_result<found_records>> read(std::vector<record_query> queries, deadline by);

  awaitable<store_result<bool>> write(record_write change, deadline by);
  awaitable<store_result<bool>> erase(std::string key, deadline by);

  [[nodiscard]] std::size_t largest_record() const { return records_->largest_record(); }
  [[nodiscard]] breaker_state circuit() const { return breaker_.state(); }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }

  /// What the store said when it last failed.
  [[nodiscard]] std::string last_error() const;

 private:
  void note_failure(const store_error& error);

  template <class T>
  awaitable<store_result<T>> call(deadline by, const std::function<awaitable<store_result<T>>(deadline)>& attempt);

  std::shared_ptr<record_store> records_;
  std::string name_;
  observer on_event_;
  retry_options retry_;
  breaker breaker_;
  entropy rng_;
  mutable std::mutex mutex_;
  std::string last_error_;
  bool refusal_told_ = false;
  std::atomic<std::uint64_t> failures_ = 0;
  std::atomic<std::uint64_t> failures_in_a_row_ = 0;
  std::atomic<std::uint64_t> counted_failures_ = 0;  ///< Those that the breaker was told of.
};

}  // namespace fencepost::detail
