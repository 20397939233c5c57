#include "lock/holding.hpp"

namespace fencepost::model::detail {
namespace {

void absorb(holding& held, const operation& next) {
  held.last_activity = std::max(held.last_activity, next.end.time);
  if (const duration left = field::time_left(next);
      is(next, act::look) && left > duration::zero() && next.end.time + left > held.deadline) {
    held.deadline = next.end.time + left;
    held.last_look = &next;
  } else if (is(next, act::signal) && held.signal == nullptr) {
    held.signal = &next;
  } else if (is(next, act::stop)) {
    held.stop = &next;
  } else if (is(next, act::work)) {
    held.work = &next;
  } else if (is(next, act::release)) {
    if (held.release == nullptr) held.release = &next;
    if (held.confirmed == nullptr && is(next, res::confirmed)) held.confirmed = &next;
    held.given_up = std::min(held.given_up, next.start.time);
  }
}

/// Whether a forced release was aimed at this grant, and could have landed by `to`. If the history has no store calls
/// to say whom it hit, it may have hit whoever held the name meanwhile.
bool forces_out(const history& run, const operation& forced, const operation& grant, duration to) {
  if (forced.key != grant.key || forced.start.time > to) return false;
  bool traced = false;
  for (const store_call& each : run.store_calls) {
    if (each.verb != store_verb::inspect || each.caller != id_of(run, &forced)) continue;
    traced = true;
    if (each.token == field::token(grant)) return true;
  }
  return !traced && (forced.how != outcome::ok || forced.end.time >= grant.start.time);
}

}  // namespace

std::map<std::string_view, std::vector<holding>> holdings_of(const history& run) {
  std::map<const operation*, holding> by_call;
  for (const operation& each : run.operations) {
    if (is(each, act::acquire)) {
      holding& held = by_call[&each] = {&each, &each};
      held.deadline = each.end.time + field::time_left(each);
      held.last_activity = each.end.time;
      for (const auto& [start, end] : stretches_of(run, effect::kills, each.node)) {
        if (start >= each.end.time) held.given_up = std::min(held.given_up, start);
      }
    } else if (const auto owner = by_call.find(operation_at(run, each.parent)); owner != by_call.end()) {
      absorb(owner->second, each);
    }
  }
  std::map<std::string_view, std::vector<holding>> by_key;
  for (const auto& [call, held] : by_call) by_key[call->key].push_back(held);
  for (auto& [key, all] : by_key)
    std::ranges::stable_sort(all, {}, [](const holding& each) { return each.acquire->end; });
  return by_key;
}

std::string revocation_in(const history& run, const operation& grant, duration from, duration to, unsigned effects) {
  for (const operation* each : select(run, act::force_release)) {
    if (forces_out(run, *each, grant, to)) {
      return fmt::format("{} forced a release at {}", each->node, seconds(each->start.time));
    }
  }
  return excuse_of(fault_in(run, effects, from, to));
}

}  // namespace fencepost::model::detail
