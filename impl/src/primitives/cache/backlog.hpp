#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace fencepost::detail {

/// The records that a cache failed to remove, and must not trust until it has. Not thread-safe.
class backlog {
 public:
  /// Removing the record `everything` invalidates all the others.
  backlog(std::string everything, std::size_t limit) : everything_{std::move(everything)}, limit_{limit} {}

  /// Says whether this overflowed the backlog.
  bool add(const std::string& key) {
    const bool overflows = keys_.size() >= limit_ && !covers(key);
    const bool all = overflows || key == everything_ || keys_.contains(everything_);
    if (all) keys_.clear();
    keys_[all ? everything_ : key] = ++added_;
    return overflows;
  }

  /// Take this before a removal is sent: it settles only the failures that came before.
  [[nodiscard]] std::uint64_t mark() const { return added_; }

  void settle(const std::string& key, std::uint64_t mark) {
    const auto found = keys_.find(key);
    if (found != keys_.end() && found->second <= mark) keys_.erase(found);
  }

  [[nodiscard]] bool covers(const std::string& key) const { return keys_.contains(key) || keys_.contains(everything_); }
  [[nodiscard]] std::size_t size() const { return keys_.size(); }

  [[nodiscard]] std::optional<std::string> next() const {
    return keys_.empty() ? std::nullopt : std::optional{keys_.begin()->first};
  }

 private:
  std::string everything_;
  std::size_t limit_;
  std::map<std::string, std::uint64_t> keys_;
  std::uint64_t added_ = 0;
};

}  // namespace fencepost::detail
