#include "primitives/cache/outage_entries.hpp"

namespace fencepost::detail {

void outage_entries::keep(const std::string& key, value bytes, boot_time until) {
  erase(key);
  entry added{key, std::move(bytes), until};
  if (added.size() > most_bytes_) return;
  while (added.size() > most_bytes_ - bytes_) remove(order_.begin());
  bytes_ += added.size();
  const auto place = order_.insert(order_.end(), std::move(added));
  by_key_.emplace(place->key, place);
}

outage_entries::value outage_entries::find(const std::string& key, boot_time now) {
  while (!order_.empty() && order_.front().until <= now) remove(order_.begin());
  const auto found = by_key_.find(key);
  return found != by_key_.end() && now < found->second->until ? found->second->bytes : nullptr;
}

void outage_entries::erase(const std::string& key) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) remove(found->second);
}

void outage_entries::clear() {
  while (!order_.empty()) remove(order_.begin());
}

void outage_entries::remove(std::list<entry>::iterator doomed) {
  bytes_ -= doomed->size();
  by_key_.erase(doomed->key);
  order_.erase(doomed);
}

}  // namespace fencepost::detail
