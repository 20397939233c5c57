#pragma once

#include <mutex>

#include "common/yield.hpp"
#include "stores/memory/table.hpp"

namespace fencepost::detail::memory {

class records : public record_store {
 public:
  /// Throws `std::invalid_argument` for a limit of zero.
  explicit records(const memory_limits& limits);

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override;
  awaitable<store_result<bool>> write(const record_write& change, deadline by) override;
  awaitable<store_result<bool>> erase(const std::string& key, deadline by) override;
  [[nodiscard]] bool merges_requests() const override { return true; }
  [[nodiscard]] std::size_t largest_record() const override { return ordinary_.limits().bytes; }

 private:
  std::optional<record> answer(const record_query& query, deadline now);

  yield_counter yields_;
  std::mutex mutex_;
  table ordinary_;
  table shared_;
};

}  // namespace fencepost::detail::memory
