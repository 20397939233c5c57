#pragma once

#include <vector>

#include "common/fork.hpp"
#include "common/invariant.hpp"
#include "common/wakeup.hpp"

namespace fencepost::detail {

/// Connections that each serve one request at a time. Thread-safe.
template <class Link>
class pool {
 public:
  /// The right to use one connection. Unless it is given back with `keep`, it is closed.
  struct turn {
    explicit turn(std::shared_ptr<pool> from) : home{std::move(from)} {}
    turn(const turn&) = delete;
    turn& operator=(const turn&) = delete;

    ~turn() {
      const std::scoped_lock lock{home->mutex_};
      if (keep && !taken.inherited()) home->idle_.push_back(std::move(link));
      ++home->turns_left_;
      invariant(home->turns_left_ <= home->most_, "a turn at a pool is given back once");
      invariant(home->idle_.size() <= home->turns_left_, "a pool has no more connections than its size");
      home->changed.notify();
    }

    std::shared_ptr<pool> home;
    std::shared_ptr<Link> link;  ///< Null if the user has to open one.
    bool keep = false;
    birth taken;
  };

  explicit pool(std::size_t most) : most_{most}, turns_left_{most} {}

  /// Null if there was no turn by the deadline, or the wait began before a fork.
  static awaitable<std::unique_ptr<turn>> take(std::shared_ptr<pool> self, deadline by) {
    for (const birth began;;) {
      if (began.inherited()) co_return nullptr;
      const std::uint64_t seen = self->changed.epoch();
      std::unique_ptr<turn> taken = try_take(self);
      if (taken || !notified(co_await wait_on(self, seen, by))) co_return taken;
    }
  }

  /// What broke one connection has probably broken the idle ones too.
  void close_idle() {
    const std::scoped_lock lock{mutex_};
    idle_.clear();
  }

  wakeup changed;

 private:
  static std::unique_ptr<turn> try_take(const std::shared_ptr<pool>& self) {
    const std::scoped_lock lock{self->mutex_};
    if (std::exchange(self->idle_since_, {}).inherited()) self->idle_.clear();
    if (self->turns_left_ == 0) return nullptr;
    auto taken = std::make_unique<turn>(self);
    --self->turns_left_;
    if (!self->idle_.empty()) {
      taken->link = std::move(self->idle_.back());
      self->idle_.pop_back();
    }
    return taken;
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<Link>> idle_;
  birth idle_since_;
  std::size_t most_;
  std::size_t turns_left_;
};

}  // namespace fencepost::detail
