#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace fencepost::sim::detail {

class wait_table;

enum class lock_kind : std::uint8_t { mutex, shared_mutex, spin, once, static_guard };

/// The locks that one thread holds, or one node's handlers, so that none stays locked when they are killed.
class held_locks {
 public:
  // An allocator may take locks too, so noting one seldom allocates.
  held_locks() { locks_.reserve(16); }

  void add(void* lock, lock_kind kind);
  void remove(const void* lock);

  // The common cases of those two, which make no call.
  [[nodiscard]] bool add_if_room(void* lock, lock_kind kind) {
    if (locks_.size() == locks_.capacity()) return false;
    locks_.emplace_back(lock, kind);
    return true;
  }
  [[nodiscard]] bool remove_if_latest(const void* lock) {
    if (locks_.empty() || locks_.back().first != lock) return false;
    locks_.pop_back();
    return true;
  }

  [[nodiscard]] bool any() const { return !locks_.empty(); }

  /// Whether any is in static storage, and so is shared with the other nodes.
  [[nodiscard]] bool any_static() const;

  /// Forgets the others, which may have been destroyed.
  void keep_only_static();

  /// Call it on that thread, outside its node.
  void release_all(wait_table& waits);

 private:
  using entry = std::pair<void*, lock_kind>;

  static bool is_static(const entry& held);

  std::vector<entry> locks_;
};

}  // namespace fencepost::sim::detail
