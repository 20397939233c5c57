#include "jobs/marker.hpp"

namespace fencepost::model::detail {

duration marker_history::settled(const operation& call) const {
  if (family_.calls(call).empty()) return cut_short(call) ? never.time : call.end.time;
  duration last{};
  for (const store_call* each : family_.calls(call)) last = std::max(last, lands_by(*run_, *each));
  return last;
}

const operation* marker_history::standing(std::int64_t definition, moment from, moment to) const {
  for (const operation& set_up : run_->operations) {
    if (!is(set_up, act::set_up) || field::definition(set_up) != definition) continue;
    const operation* call = operation_at(*run_, set_up.parent);
    if (call == nullptr || !is(*call, res::ran)) continue;
    moment written = call->end;
    for (const store_call* each : family_.calls(*call)) {
      if (each->verb == store_verb::write) written = each->end;
    }
    if (from < written || !too_soon(set_up.end.time, to.time + run_->store.clock_margin, lifetime_)) continue;
    const auto clears = [&](const operation& each) {
      const bool other = is(each, act::destroy) || (is(each, act::gate) && field::definition(each) != definition);
      return other && each.start < to && settled(each) >= set_up.end.time;
    };
    if (std::ranges::none_of(run_->operations, clears)) return call;
  }
  return nullptr;
}

}  // namespace fencepost::model::detail
