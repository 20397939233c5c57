#include "kernel/held_locks.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <functional>

#include "kernel/machine.hpp"

namespace fencepost::sim::detail {

void held_locks::add(void* lock, lock_kind kind) {
  const inside nowhere{nullptr};
  locks_.emplace_back(lock, kind);
}

void held_locks::remove(const void* lock) {
  if (remove_if_latest(lock)) return;
  const auto found = std::ranges::find(locks_, lock, &entry::first);
  if (found != locks_.end()) locks_.erase(found);
}

bool held_locks::is_static(const entry& held) {
  Dl_info module{};
  return dladdr(held.first, &module) != 0;
}

bool held_locks::any_static() const { return std::ranges::any_of(locks_, is_static); }

void held_locks::keep_only_static() { std::erase_if(locks_, std::not_fn(is_static)); }

void held_locks::release_all(wait_table& waits) {
  for (; !locks_.empty(); locks_.pop_back()) {
    const auto [lock, kind] = locks_.back();
    waits.wake_all(lock);
    switch (kind) {
      case lock_kind::mutex:
        // Another thread may have unlocked it for this one.
        if (auto* mutex = static_cast<pthread_mutex_t*>(lock); mutex->__data.__owner == gettid())
          pthread_mutex_unlock(mutex);
        break;
      case lock_kind::shared_mutex: pthread_rwlock_unlock(static_cast<pthread_rwlock_t*>(lock)); break;
      case lock_kind::spin: pthread_spin_unlock(static_cast<pthread_spinlock_t*>(lock)); break;
      case lock_kind::once:
        *static_cast<pthread_once_t*>(lock) = PTHREAD_ONCE_INIT;
        std::erase(waits.running_once, lock);
        break;
      case lock_kind::static_guard: abi::__cxa_guard_abort(static_cast<abi::__guard*>(lock)); break;
    }
  }
}

}  // namespace fencepost::sim::detail
