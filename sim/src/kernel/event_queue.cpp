#include "kernel/event_queue.hpp"

#include "kernel/invariant.hpp"

namespace fencepost::sim::detail {

void event_queue::schedule(scheduled& what, duration at, std::uint64_t order) {
  if (!what.queued()) {
    if (heap_.empty()) heap_.reserve(32);
    what.slot_ = heap_.size();
    heap_.emplace_back();
  }
  settle(what.slot_, at, order, &what);
}

void event_queue::cancel(scheduled& what) {
  if (!what.queued()) return;
  const std::size_t slot = what.slot_;
  invariant(slot < heap_.size() && heap_[slot].what == &what, "a queued event knows its place");
  what.slot_ = scheduled::nowhere;
  const entry last = heap_.back();
  heap_.pop_back();
  if (slot < heap_.size()) settle(slot, last.at, last.order, last.what);
}

scheduled& event_queue::pop() {
  invariant(!heap_.empty(), "an event is taken only when one is due");
  const entry first = heap_.front();
  cancel(*first.what);
  invariant(heap_.empty() || !heap_.front().before(first), "events come in order of time");
  return *first.what;
}

void event_queue::settle(std::size_t slot, duration at, std::uint64_t order, scheduled* what) {
  const entry moving{at, order, what};
  while (slot > 0 && moving.before(heap_[(slot - 1) / 2])) {
    put(slot, heap_[(slot - 1) / 2]);
    slot = (slot - 1) / 2;
  }
  for (std::size_t child = (2 * slot) + 1; child < heap_.size(); child = (2 * slot) + 1) {
    if (child + 1 < heap_.size()) child += static_cast<std::size_t>(heap_[child + 1].before(heap_[child]));
    if (!heap_[child].before(moving)) break;
    put(slot, heap_[child]);
    slot = child;
  }
  put(slot, moving);
}

void event_queue::put(std::size_t slot, const entry& placed) {
  heap_[slot] = placed;
  placed.what->slot_ = slot;
}

}  // namespace fencepost::sim::detail
