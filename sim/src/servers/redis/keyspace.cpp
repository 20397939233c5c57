#include "servers/redis/keyspace.hpp"

namespace fencepost::sim::detail::redis {

void keyspace::set_time(unix_millis now) {
  now_ = now;
  // Keys that nobody reads again must go too. Sweeping this seldom costs a constant per command.
  if (++commands_since_sweep_ > entries_.size() + 256) live();
}

entry* keyspace::find(std::string_view key) {
  const auto found = entries_.find(key);
  if (found == entries_.end()) return nullptr;
  if (found->second.expires.value_or(now_) >= now_) return &found->second;
  touch(key);
  entries_.erase(found);
  return nullptr;
}

void keyspace::put(const std::string& key, entry stored) {
  entries_.insert_or_assign(key, std::move(stored));
  touch(key);
}

bool keyspace::erase(std::string_view key) {
  if (find(key) == nullptr) return false;
  touch(key);
  entries_.erase(entries_.find(key));
  return true;
}

void keyspace::clear() {
  for (const auto& [key, stored] : entries_) touch(key);
  entries_.clear();
}

void keyspace::changed(std::string_view key) {
  touch(key);
  const auto found = entries_.find(key);
  if (found == entries_.end() || std::holds_alternative<std::string>(found->second.value)) return;
  if (std::visit([](const auto& collection) { return collection.empty(); }, found->second.value)) entries_.erase(found);
}

std::map<std::string, entry, std::less<>>& keyspace::live() {
  commands_since_sweep_ = 0;
  std::erase_if(entries_, [this](const auto& each) {
    const bool expired = each.second.expires.value_or(now_) < now_;
    if (expired) touch(each.first);
    return expired;
  });
  return entries_;
}

std::uint64_t keyspace::revision(const std::string& key) {
  find(key);
  return watched_[key];
}

void keyspace::touch(std::string_view key) {
  if (const auto found = watched_.find(key); found != watched_.end()) ++found->second;
}

}  // namespace fencepost::sim::detail::redis
