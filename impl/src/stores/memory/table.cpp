#include "stores/memory/table.hpp"

namespace fencepost::detail::memory {

table::row* table::find(std::string_view key, deadline now) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return nullptr;
  if (now < found->second->expires) return &*found->second;
  remove(found->second);
  return nullptr;
}

void table::use(const row& used) {
  if (limits_.policy == eviction::lru) order_.splice(order_.end(), order_, slots_[used.slot]);
}

table::row* table::put(row added) {
  erase(added.key);
  const std::size_t needed = added.key.size() + added.value.size();
  if (needed > limits_.bytes) return nullptr;
  while (size() >= limits_.entries || needed > limits_.bytes - bytes_) {
    remove(limits_.policy == eviction::random ? slots_[rng_.next() % slots_.size()] : order_.begin());
  }
  bytes_ += needed;
  added.slot = slots_.size();
  const auto stored = slots_.emplace_back(order_.insert(order_.end(), std::move(added)));
  by_key_.emplace(stored->key, stored);
  return &*stored;
}

bool table::erase(std::string_view key) {
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return false;
  remove(found->second);
  return true;
}

void table::sweep(deadline now) {
  if (size() < sweep_at_) return;
  for (auto next = order_.begin(); next != order_.end();) {
    const auto each = next++;
    if (each->expires <= now) remove(each);
  }
  sweep_at_ = (2 * size()) + 1024;
}

void table::remove(place doomed) {
  bytes_ -= doomed->key.size() + doomed->value.size();
  slots_.back()->slot = doomed->slot;
  slots_[doomed->slot] = slots_.back();
  slots_.pop_back();
  by_key_.erase(doomed->key);
  order_.erase(doomed);
}

}  // namespace fencepost::detail::memory
