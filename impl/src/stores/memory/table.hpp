#pragma once

#include <fencepost/store.hpp>
#include <list>
#include <unordered_map>
#include <vector>

#include "common/entropy.hpp"

namespace fencepost::detail::memory {

/// Records under a bound on their count and bytes. Every operation takes constant time. Not thread-safe.
class table {
 public:
  struct row {
    std::string key;
    std::string value;
    revision written;
    deadline expires;
    std::size_t slot = 0;
  };

  explicit table(memory_limits limits) : limits_{limits} {}

  /// The row, unless it has expired. Does not count as a use.
  row* find(std::string_view key, deadline now);

  void use(const row& used);

  /// Evicts until the row fits, and gives it. One that could never fit removes only its predecessor, and gives null.
  row* put(row added);

  bool erase(std::string_view key);

  /// Removes the rows that have expired, if the table has doubled since that was last done.
  void sweep(deadline now);

  [[nodiscard]] const memory_limits& limits() const { return limits_; }
  [[nodiscard]] std::size_t size() const { return order_.size(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  using place = std::list<row>::iterator;

  void remove(place doomed);

  memory_limits limits_;
  entropy rng_;
  std::list<row> order_;      ///< The next to go comes first.
  std::vector<place> slots_;  ///< For drawing one at random.
  std::unordered_map<std::string_view, place> by_key_;
  std::size_t bytes_ = 0;
  std::size_t sweep_at_ = 1024;
};

}  // namespace fencepost::detail::memory
