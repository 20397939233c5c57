#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "servers/redis/reply.hpp"

namespace fencepost::sim::detail::redis {

using hash_value = std::map<std::string, std::string, std::less<>>;
using list_value = std::deque<std::string>;
using set_value = std::set<std::string, std::less<>>;

struct sorted_set_value {
  std::map<std::string, double, std::less<>> scores;
  std::set<std::pair<double, std::string>> order;

  [[nodiscard]] bool empty() const { return scores.empty(); }
};

/// Milliseconds since the Unix epoch, on the server's wall clock.
using unix_millis = std::int64_t;

struct entry {
  std::variant<std::string, hash_value, list_value, set_value, sorted_set_value> value;
  std::optional<unix_millis> expires{};
};

/// One numbered database.
class keyspace {
 public:
  /// Keys expire against this until the next call.
  void set_time(unix_millis now);
  [[nodiscard]] unix_millis now() const { return now_; }

  entry* find(std::string_view key);

  /// Null if there is no such key. Throws Redis's `WRONGTYPE` if it holds something else.
  template <class Value>
  Value* find_as(std::string_view key) {
    entry* found = find(key);
    if (found == nullptr) return nullptr;
    if (auto* value = std::get_if<Value>(&found->value)) return value;
    throw command_error{"WRONGTYPE Operation against a key holding the wrong kind of value"};
  }

  /// The value, or an empty one for a missing key.
  template <class Value>
  const Value& read(std::string_view key) {
    static const Value none;
    const Value* found = find_as<Value>(key);
    return found != nullptr ? *found : none;
  }

  /// Creates the key if it is missing. Call `changed` afterwards.
  template <class Value>
  Value& open(const std::string& key) {
    if (auto* found = find_as<Value>(key)) return *found;
    return std::get<Value>(entries_.emplace(key, entry{Value{}}).first->second.value);
  }

  void put(const std::string& key, entry stored);
  bool erase(std::string_view key);
  void clear();

  /// Tells watchers, and removes a collection that has become empty.
  void changed(std::string_view key);

  /// Every key that has not expired.
  std::map<std::string, entry, std::less<>>& live();

  /// For `WATCH`: a number that differs after any change to the key.
  std::uint64_t revision(const std::string& key);

 private:
  void touch(std::string_view key);

  unix_millis now_ = 0;
  std::size_t commands_since_sweep_ = 0;
  std::map<std::string, entry, std::less<>> entries_;
  std::map<std::string, std::uint64_t, std::less<>> watched_;
};

using dataset = std::map<std::int64_t, keyspace>;

}  // namespace fencepost::sim::detail::redis
