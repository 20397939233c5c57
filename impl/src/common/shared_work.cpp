#include "common/shared_work.hpp"

#include <map>
#include <mutex>
#include <set>
#include <stdexcept>
#include <vector>

namespace fencepost::detail {
namespace {

std::mutex graph_mutex;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

/// For each cap, the caps of the work that its own work waits for. It is never destroyed, since a cache may be static.
std::multimap<const void*, const void*>& awaited_caps() {
  static auto* const all = new std::multimap<const void*, const void*>;  // NOLINT(cppcoreguidelines-*)
  return *all;
}

bool cap_waits_for(const void* cap, const void* other) {
  std::set<const void*> seen{cap};
  for (std::vector<const void*> left{cap}; !left.empty();) {
    auto [edge, last] = awaited_caps().equal_range(left.back());
    for (left.pop_back(); edge != last; ++edge) {
      if (edge->second == other) return true;
      if (seen.insert(edge->second).second) left.push_back(edge->second);
    }
  }
  return false;
}

[[noreturn]] void refuse_cycle() {
  throw std::logic_error{"a cycle of loads: a loader or a fetch asked for a value that is waiting for it"};
}

}  // namespace

// A loop and not a recursion, since loads nest to any depth.
bool shared_work::any_along(neighbours edges, const std::function<bool(const shared_work&)>& test) const {
  std::set<const shared_work*> seen;
  for (std::vector<const shared_work*> left{this}; !left.empty();) {
    const shared_work& next = *left.back();
    left.pop_back();
    if (next.ended_ || !seen.insert(&next).second) continue;
    if (test(next)) return true;
    left.insert(left.end(), (next.*edges).begin(), (next.*edges).end());
  }
  return false;
}

bool shared_work::runs_under(const void* cap) const {
  return any_along(&shared_work::waiters_, [cap](const shared_work& each) { return each.cap_ == cap; });
}

void shared_work::set_running(bool running) {
  const std::scoped_lock lock{graph_mutex};
  started_ = true;
  ended_ = !running;
}

bool shared_work::is_under(const void* cap) const {
  const std::scoped_lock lock{graph_mutex};
  return runs_under(cap);
}

void shared_work::refuse_if_awaited_by(const shared_work& other) const {
  const std::scoped_lock lock{graph_mutex};
  if (other.any_along(&shared_work::awaited_, [this](const shared_work& each) { return &each == this; }))
    refuse_cycle();
}

shared_work::dependency::dependency(std::shared_ptr<shared_work> waiter, std::shared_ptr<shared_work> awaited)
    : waiter_{std::move(waiter)}, awaited_{std::move(awaited)} {
  const std::scoped_lock lock{graph_mutex};
  const bool is_cycle = awaited_->any_along(&shared_work::awaited_, [this](const shared_work& each) {
    const bool queued = !each.started_ && each.start_now_;
    if (queued && (waiter_->runs_under(each.cap_) || cap_waits_for(each.cap_, waiter_->cap_))) each.start_now_();
    return &each == waiter_.get();
  });
  if (is_cycle) refuse_cycle();
  among_awaited_ = waiter_->awaited_.insert(waiter_->awaited_.end(), awaited_.get());
  among_waiters_ = awaited_->waiters_.insert(awaited_->waiters_.end(), waiter_.get());
  if (waiter_->cap_ != awaited_->cap_) among_caps_ = awaited_caps().emplace(waiter_->cap_, awaited_->cap_);
}

shared_work::dependency::~dependency() {
  const std::scoped_lock lock{graph_mutex};
  waiter_->awaited_.erase(among_awaited_);
  awaited_->waiters_.erase(among_waiters_);
  if (waiter_->cap_ != awaited_->cap_) awaited_caps().erase(among_caps_);
}

}  // namespace fencepost::detail
