#pragma once

#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "common/boot_clock.hpp"

namespace fencepost::detail {

/// The values that were loaded while the store was out of reach, by their record's key. Not thread-safe.
class outage_entries {
 public:
  using value = std::shared_ptr<const std::string>;

  explicit outage_entries(std::size_t most_bytes) : most_bytes_{most_bytes} {}

  void keep(const std::string& key, value bytes, boot_time until);

  /// Null if there is none, or its time is over. Frees the oldest ones whose time is.
  value find(const std::string& key, boot_time now);

  void erase(const std::string& key);
  void clear();

  [[nodiscard]] bool empty() const { return order_.empty(); }

 private:
  struct entry {
    /// With a rough allowance for the bookkeeping.
    [[nodiscard]] std::size_t size() const { return key.size() + bytes->size() + 200; }

    std::string key;
    value bytes;
    boot_time until;
  };

  void remove(std::list<entry>::iterator doomed);

  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::list<entry> order_;
  std::unordered_map<std::string_view, std::list<entry>::iterator> by_key_;
};

}  // namespace fencepost::detail
