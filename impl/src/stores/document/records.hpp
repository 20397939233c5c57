#pragma once

#include <fencepost/store/record_store.hpp>

#include "stores/document/document.hpp"

namespace fencepost::detail::documents {

/// A record is a document whose owner is its revision. One that has outlived its length counts as absent, however late
/// the store removes it.
class records final : public record_store {
 public:
  explicit records(std::shared_ptr<driver> home) : driver_{std::move(home)} {}

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override;
  awaitable<store_result<bool>> write(const record_write& wanted, deadline by) override;
  awaitable<store_result<bool>> erase(const std::string& key, deadline by) override;
  [[nodiscard]] std::size_t largest_record() const override { return driver_->largest_body(); }

 private:
  awaitable<store_result<bool>> ask(std::string id, const driver::decision& decide, const bool& answer, deadline by);

  std::shared_ptr<driver> driver_;
};

}  // namespace fencepost::detail::documents
