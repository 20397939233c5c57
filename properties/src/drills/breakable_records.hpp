#pragma once

#include "drills/drill.hpp"

namespace fencepost::properties::internal {

/// A store of records that fails or dawdles as it is told to, and notes when it was called.
class breakable_records final : public record_store {
 public:
  explicit breakable_records(std::shared_ptr<record_store> real) : real_{std::move(real)} {}

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override {
    read_at.push_back(std::chrono::steady_clock::now());
    return unless_broken(real_->read(queries, by), answer_time);
  }
  awaitable<store_result<bool>> write(const record_write& change, deadline by) override {
    written_at.push_back(std::chrono::steady_clock::now());
    return unless_broken(real_->write(change, by), slow_writes-- > 0 ? write_time : duration{});
  }
  awaitable<store_result<bool>> erase(const std::string& key, deadline by) override {
    erased_at.push_back(std::chrono::steady_clock::now());
    return unless_broken(real_->erase(key, by), answer_time);
  }

  std::optional<store_error> error;
  int spared = 0;  ///< How many calls pass before `error` applies.
  bool throws = false;
  int slow_writes = 0;  ///< How many of the next writes are answered only after `write_time`.
  duration write_time{};
  duration answer_time{};  ///< Of a read or an erase, even one that fails.
  std::vector<deadline> read_at;
  std::vector<deadline> written_at;
  std::vector<deadline> erased_at;

 private:
  template <class T>
  awaitable<store_result<T>> unless_broken(awaitable<store_result<T>> call, duration delay = {}) {
    if (throws) throw work_failure{"the store threw"};
    store_result<T> answer;
    if (error && spared-- <= 0) {
      answer = *error;
    } else {
      answer = co_await std::move(call);
    }
    if (delay > duration::zero()) co_await sleep_for(delay);
    co_return answer;
  }

  std::shared_ptr<record_store> real_;
};

}  // namespace fencepost::properties::internal
