#pragma once

#include <list>
#include <mutex>

#include "common/wakeup.hpp"

namespace fencepost::detail {

/// Caps the loads that run at once, and queues the rest in order of arrival. Thread-safe.
class load_limiter : public std::enable_shared_from_this<load_limiter> {
 public:
  /// A slot, or a place in the queue. `changed` is notified when it is a slot. Destroying it gives either up.
  class ticket {
   public:
    explicit ticket(std::shared_ptr<load_limiter> home) : home_{std::move(home)} {}
    ticket(const ticket&) = delete;
    ticket& operator=(const ticket&) = delete;
    ~ticket();

    /// Lets its load start with no slot, unless it has one.
    void exempt();

    wakeup changed;

   private:
    friend class load_limiter;
    std::shared_ptr<load_limiter> home_;
    std::list<ticket*>::iterator place_;
    bool is_exempt_ = false;
  };

  load_limiter(std::size_t slots, std::size_t queue_limit) : slots_{slots}, free_{slots}, queue_limit_{queue_limit} {}

  /// Null if the queue is full. A load that is `nested` in one that has a slot needs none of its own.
  std::shared_ptr<ticket> enter(bool nested);

 private:
  void check_invariants() const;

  std::mutex mutex_;
  std::size_t slots_;
  std::size_t free_;
  std::size_t queue_limit_;
  std::list<ticket*> queue_;
};

}  // namespace fencepost::detail
