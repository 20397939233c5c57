#include "primitives/cache/load_limiter.hpp"

#include "common/invariant.hpp"

namespace fencepost::detail {

std::shared_ptr<load_limiter::ticket> load_limiter::enter(bool nested) {
  const std::scoped_lock lock{mutex_};
  if (!nested && free_ == 0 && queue_.size() >= queue_limit_) return nullptr;
  auto made = std::make_shared<ticket>(shared_from_this());
  if (nested) {
    made->is_exempt_ = true;
    made->changed.notify();
  } else if (free_ == 0) {
    made->place_ = queue_.insert(queue_.end(), made.get());
  } else {
    --free_;
    made->changed.notify();
  }
  check_invariants();
  return made;
}

void load_limiter::check_invariants() const {
  invariant(free_ <= slots_, "a load's slot is given back once");
  invariant(free_ == 0 || queue_.empty(), "no load is queued while a slot is free");
  invariant(queue_.size() <= queue_limit_, "the queue of loads is within its limit");
}

void load_limiter::ticket::exempt() {
  const std::scoped_lock lock{home_->mutex_};
  if (changed.epoch() != 0) return;
  home_->queue_.erase(place_);
  is_exempt_ = true;
  changed.notify();
}

load_limiter::ticket::~ticket() {
  const std::scoped_lock lock{home_->mutex_};
  if (is_exempt_) return;
  auto& queue = home_->queue_;
  if (changed.epoch() == 0) {
    queue.erase(place_);
  } else if (queue.empty()) {
    ++home_->free_;
  } else {
    queue.front()->changed.notify();
    queue.pop_front();
  }
  home_->check_invariants();
}

}  // namespace fencepost::detail
