#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>

namespace fencepost::detail {

/// A load or a fetch that several callers may wait for, as a node in the graph of which waits for which. The graph
/// spans all caches and snapshots, since one's loader may read another. Thread-safe.
///
/// It prevents two deadlocks. Work that would wait for itself is refused. And work that is queued behind a cap starts
/// at once if work under that same cap waits for it, since that might be holding the very slot that it needs. So
/// it does if two caps wait for each other.
class shared_work {
 public:
  /// That one piece of work waits for another, for as long as this lives.
  class dependency {
   public:
    /// Throws `std::logic_error` if that closes a cycle.
    dependency(std::shared_ptr<shared_work> waiter, std::shared_ptr<shared_work> awaited);
    dependency(const dependency&) = delete;
    dependency& operator=(const dependency&) = delete;
    ~dependency();

   private:
    std::shared_ptr<shared_work> waiter_;
    std::shared_ptr<shared_work> awaited_;
    std::list<const shared_work*>::iterator among_awaited_;
    std::list<const shared_work*>::iterator among_waiters_;
    std::multimap<const void*, const void*>::iterator among_caps_;
  };

  shared_work() = default;

  /// `cap` names what limits this work, and `start_now` lets it past that. It is called with the graph locked.
  shared_work(const void* cap, std::function<void()> start_now) : cap_{cap}, start_now_{std::move(start_now)} {}

  /// Around the user's function. What that left running when it ended is no longer part of this work.
  void set_running(bool running);

  /// Whether this work, or any that waits for it, is running under `cap`.
  [[nodiscard]] bool is_under(const void* cap) const;

  /// Throws `std::logic_error` if `other` is this work, or waits for it.
  void refuse_if_awaited_by(const shared_work& other) const;

 private:
  using neighbours = std::list<const shared_work*> shared_work::*;

  /// Whether `test` holds for this work, or for any that can be reached from it. The graph is locked.
  bool any_along(neighbours edges, const std::function<bool(const shared_work&)>& test) const;
  [[nodiscard]] bool runs_under(const void* cap) const;

  const void* cap_ = nullptr;
  std::function<void()> start_now_;
  bool started_ = false;
  bool ended_ = false;
  std::list<const shared_work*> awaited_;
  std::list<const shared_work*> waiters_;
};

}  // namespace fencepost::detail
