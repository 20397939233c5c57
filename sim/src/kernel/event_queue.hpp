#pragma once

#include <cstdint>
#include <fencepost/sim/time.hpp>
#include <limits>
#include <vector>

namespace fencepost::sim::detail {

/// Something that can wait in the event queue, at most once at a time. It must be cancelled before it is destroyed.
class scheduled {
 public:
  scheduled() = default;
  scheduled(const scheduled&) = delete;
  scheduled& operator=(const scheduled&) = delete;
  virtual ~scheduled() = default;

  virtual void fire() = 0;
  [[nodiscard]] virtual bool is_message() const { return false; }
  [[nodiscard]] bool queued() const { return slot_ != nowhere; }

 private:
  friend class event_queue;
  static constexpr std::size_t nowhere = std::numeric_limits<std::size_t>::max();
  std::size_t slot_ = nowhere;
};

/// A heap whose entries know their place, so that a rearmed timer moves instead of leaving a stale entry behind.
class event_queue {
 public:
  /// Adds `what` or moves it. `order` breaks ties.
  void schedule(scheduled& what, duration at, std::uint64_t order);
  void cancel(scheduled& what);

  [[nodiscard]] duration next_time() const { return heap_.empty() ? forever : heap_.front().at; }
  [[nodiscard]] bool message_due_at(duration time) const {
    return next_time() == time && heap_.front().what->is_message();
  }
  scheduled& pop();

 private:
  struct entry {
    duration at;
    std::uint64_t order;
    scheduled* what;

    // As one number, since ties are broken at random and a branch on them could not be predicted.
    [[nodiscard]] __uint128_t rank() const { return (static_cast<__uint128_t>(at.count()) << 64U) | order; }
    [[nodiscard]] bool before(const entry& other) const { return rank() < other.rank(); }
  };

  // An entry would be passed in memory, and its copies would stall on the stores that made it.
  void settle(std::size_t slot, duration at, std::uint64_t order, scheduled* what);
  void put(std::size_t slot, const entry& placed);

  std::vector<entry> heap_;
};

}  // namespace fencepost::sim::detail
