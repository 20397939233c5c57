#include <map>

#include "cache/cache_history.hpp"

namespace fencepost::model {
namespace {

/// A `get` that needed a load, which it started, shared or was refused.
struct demand {
  const operation* get;
  const operation* load;  ///< If it started one, and that ran.
  moment since;
};

class queue_checker {
 public:
  queue_checker(const detail::cache_history& cache, std::vector<demand> demands, detail::findings& found)
      : cache_{&cache},
        terms_{cache.terms},
        demands_{std::move(demands)},
        found_{&found},
        time_{*cache.run, demands_.front().get->node} {}

  void check() {
    for (const demand& each : demands_) {
      found_->next();
      if (each.load != nullptr) check_wait(each);
      if (is(*each.get, res::overloaded)) check_overload(each);
      if (each.load == nullptr && is_any(*each.get, res::stale, res::not_yet)) check_refresh(each);
    }
  }

 private:
  void blame(const demand& one, const std::string& what) {
    found_->blame(fmt::format("{}'s get of {} {}", one.get->node, model::quoted(one.get->key), what),
                  {one.get, one.load});
  }

  /// Whether `one` is before `other`, or so close that the node may have seen it first.
  [[nodiscard]] bool not_after(duration one, duration other) const { return one <= other || time_.at_once(one, other); }

  /// Whether it may have had a load running or queued at that time.
  [[nodiscard]] bool may_be_open(const demand& one, duration time) const {
    if (one.since.time > time) return false;
    if (one.load != nullptr) return not_after(time, one.load->end.time);
    return !is(*one.get, res::loaded) && !time_.overdue(one.since.time, terms_->queue_timeout, time);
  }

  [[nodiscard]] std::size_t count(const std::function<bool(const demand&)>& which) const {
    return static_cast<std::size_t>(std::ranges::count_if(demands_, which));
  }

  /// Counts a load that had a slot and was killed before it could start.
  [[nodiscard]] bool may_be_full(duration time) const {
    return !time_.overdue(time, {}, never.time) ||
           count([&](const demand& each) {
             return each.load != nullptr && not_after(each.load->start.time, time) && may_be_open(each, time);
           }) >= terms_->max_loads;
  }

  [[nodiscard]] bool may_have_no_room(const demand& one) const {
    const std::size_t open =
        count([&](const demand& each) { return &each != &one && may_be_open(each, one.since.time); });
    return may_be_full(one.since.time) && open >= terms_->max_loads + terms_->max_queued_loads;
  }

  void check_wait(const demand& one) {
    const duration started = one.load->start.time;
    if (time_.at_once(one.since.time, started)) return;
    if (time_.overdue(one.since.time, terms_->queue_timeout, started))
      blame(one, "was queued for longer than queue_timeout");
    const auto made_room = [&](const demand& each) {
      return each.load != nullptr && time_.at_once(each.load->end.time, started);
    };
    if (!may_be_full(one.since.time) || count(made_room) == 0)
      blame(one, "was queued while there was room for its load");
    const auto ahead = [&](const demand& each) {
      return each.load != nullptr && each.since < one.since && !not_after(each.load->start.time, one.since.time);
    };
    if (count(ahead) >= terms_->max_queued_loads) blame(one, "was queued past max_queued_loads");
    const auto jumped = [&](const demand& each) {
      return each.load != nullptr && one.since < each.since && !not_after(started, each.load->start.time);
    };
    if (count(jumped) > 0) blame(one, "was overtaken in the queue");
  }

  void check_overload(const demand& one) {
    const duration told = one.get->end.time;
    const auto ran_out = [&](const demand& each) {
      return each.load == nullptr && each.get->key == one.get->key && each.since <= one.since &&
             may_be_full(each.since.time) && !detail::too_soon(each.since.time, told, terms_->queue_timeout) &&
             may_be_open(each, told);
    };
    if (count(ran_out) == 0 && !(told == one.since.time && may_have_no_room(one))) {
      blame(one, "was overloaded, though neither limit of the queue had been reached");
    }
  }

  void check_refresh(const demand& one) {
    const auto shared = [&](const demand& each) {
      if (&each == &one || each.get->key != one.get->key || one.since < each.since) return false;
      // A value is shared until it has been written back.
      const store_call* write = each.load == nullptr ? nullptr : cache_->write_of(*each.load);
      return may_be_open(each, one.since.time) ||
             (write != nullptr && !time_.overdue(each.load->end.time, terms_->store_budget, one.since.time));
    };
    if (count(shared) == 0 && !may_be_full(one.since.time)) blame(one, "started no load, and shared none");
  }

  const detail::cache_history* cache_;
  const cache_terms* terms_;
  std::vector<demand> demands_;
  detail::findings* found_;
  detail::node_time time_;
};

/// The load that a loader waits for is neither queued nor refused, since that loader has a slot.
void check_nested(const detail::cache_history& cache, const operation& get, detail::findings& found) {
  found.next();
  const operation* load = cache.family.child(get, act::load);
  const detail::node_time time{*cache.run, get.node};
  const bool was_queued = load != nullptr && !time.at_once(cache.looked_until(get).time, load->start.time);
  if (!was_queued && !is(get, res::overloaded)) return;
  found.blame(fmt::format("a loader on {} had to queue for the load of {}", get.node, model::quoted(get.key)),
              {&get, load});
}

}  // namespace

verdict load_queue(const history& run, const cache_terms& terms) {
  const detail::cache_history cache{run, terms};
  detail::findings found{run};
  std::map<std::string_view, std::vector<demand>> by_node;
  const auto finish = [&](std::vector<demand>& of_one_process) {
    if (!of_one_process.empty()) queue_checker{cache, std::exchange(of_one_process, {}), found}.check();
  };
  for (const operation& each : run.operations) {
    if (is(each, act::open_store)) finish(by_node[each.node]);
    if (!is(each, act::get) || is_any(each, res::hit, res::unavailable)) continue;
    if (detail::is_nested(run, each)) {
      check_nested(cache, each, found);
      continue;
    }
    by_node[each.node].push_back({&each, cache.family.child(each, act::load), cache.looked_until(each)});
  }
  for (auto& [node, demands] : by_node) finish(demands);
  return found.result();
}

}  // namespace fencepost::model
