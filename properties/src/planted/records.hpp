#pragma once

#include <fencepost/store/record_store.hpp>
#include <memory>

namespace fencepost::properties::internal {

/// A base for decorators, which override only what they get wrong.
class forwarding_records : public record_store {
 public:
  explicit forwarding_records(std::shared_ptr<record_store> real) : real_{std::move(real)} {}

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override {
    return real_->read(queries, by);
  }
  awaitable<store_result<bool>> write(const record_write& change, deadline by) override {
    return real_->write(change, by);
  }
  awaitable<store_result<bool>> erase(const std::string& key, deadline by) override { return real_->erase(key, by); }

 protected:
  std::shared_ptr<record_store> real_;
};

/// Writes whatever the record has become since it was read.
class overwriting_records final : public forwarding_records {
 public:
  using forwarding_records::forwarding_records;

  awaitable<store_result<bool>> write(const record_write& change, deadline by) override {
    auto written = co_await forwarding_records::write(change, by);
    if (!written || *written) co_return written;
    record_write forced = change;
    forced.expected = {~change.fresh.value};
    const std::vector<record_query> clear{{.key = change.key, .mode = read_mode::reset, .fresh = forced.expected}};
    co_await read(clear, by);
    co_return co_await forwarding_records::write(forced, by);
  }
};

}  // namespace fencepost::properties::internal
