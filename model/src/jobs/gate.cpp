#include <fencepost/model/jobs.hpp>

#include "jobs/marker.hpp"

namespace fencepost::model {
namespace {

class run_once_checker {
 public:
  run_once_checker(const history& run, duration marker_lifetime) : found{run}, run_{&run}, lifetime_{marker_lifetime} {}

  void check(const operation& call) {
    found.next();
    const operation* set_up = marker_.family().child(call, act::set_up);
    if (is(call, res::skipped)) check_skip(call);
    const bool ran = is_any(call, res::ran, res::ran_without_lock, res::ran_not_recorded);
    if (ran && (set_up == nullptr || set_up->how != outcome::ok)) {
      found.blame(fmt::format("{} was told that the set-up had run, and it had not", call.node), {&call});
    }
    if (set_up != nullptr) check_repeat(call, *set_up);
  }

  detail::findings found;

 private:
  struct doubt {
    const operation* tear_down = nullptr;  ///< Null if the marker had expired.
    const disturbance* excuse = nullptr;
  };

  [[nodiscard]] const operation* parent_of(const operation& child) const {
    return detail::operation_at(*run_, child.parent);
  }

  /// The fault for which a destroyer had given no sign of life for a whole lifetime, and so was taken for dead.
  [[nodiscard]] const disturbance* silenced(const operation& destroy, const operation& set_up) const {
    duration since = destroy.start.time;
    for (const store_call* each : marker_.family().calls(destroy)) {
      const bool shows_life = each->verb == store_verb::write && each->reply == store_reply::yes;
      if (shows_life && each->end < parent_of(set_up)->start) since = each->start.time;
    }
    if (detail::too_soon(since, set_up.start.time + run_->store.clock_margin, lifetime_)) return nullptr;
    return detail::upset_or_killed(*run_, destroy.node, since, set_up.start.time);
  }

  /// Why the marker of `set_up` should not have stood as `skip` began. One with no excuse is preferred.
  [[nodiscard]] std::optional<doubt> doubt_about(const operation& set_up, const operation& skip) const {
    std::optional<doubt> excusable;
    const operation& call = *parent_of(set_up);
    const duration expires =
        marker_.settled(call) + lifetime_ + detail::drift_over(lifetime_) + run_->store.clock_margin;
    if (skip.start.time > expires) {
      excusable = {.excuse = detail::fault_in(*run_, effect::moves_store_clock, call.start.time, skip.end.time)};
      if (excusable->excuse == nullptr) return excusable;
    }
    for (const operation* tear_down : tear_downs_) {
      const operation* destroy = parent_of(*tear_down);
      if (skip.start < tear_down->start || tear_down->end < set_up.start || destroy == nullptr) continue;
      // Only a rollback undoes a clear. The loss of a destroyer's notice lets a run that began after it be recorded.
      const bool cleared = is(*destroy, res::done) && destroy->end < skip.start;
      const unsigned undoes = cleared || set_up.start < destroy->start ? effect::rolls_back : detail::store_misbehaves;
      const disturbance* excuse = detail::fault_in(*run_, undoes, destroy->start.time, skip.end.time);
      if (!cleared && tear_down->start < set_up.start) excuse = detail::either(excuse, silenced(*destroy, set_up));
      excusable = {tear_down, excuse};
      if (excuse == nullptr) break;
    }
    return excusable;
  }

  void check_skip(const operation& skip) {
    detail::selection involved{&skip};
    const disturbance* excuse = nullptr;
    for (const operation* set_up : set_ups_) {
      const operation* call = parent_of(*set_up);
      if (call == nullptr || field::definition(*set_up) != field::definition(skip) || set_up->how != outcome::ok ||
          skip.end < set_up->end || is_any(*call, res::threw, res::ran_without_lock)) {
        continue;
      }
      const std::optional<doubt> against = doubt_about(*set_up, skip);
      if (!against) return;
      if (excuse != nullptr) continue;
      involved = {set_up, against->tear_down, &skip};
      excuse = against->excuse;
    }
    found.blame(fmt::format("{} skipped definition {} at {}, with no set-up of it that still stood", skip.node,
                            field::definition(skip), seconds(skip.end.time)),
                involved, detail::excuse_of(excuse));
  }

  void check_repeat(const operation& call, const operation& again) {
    // What counts is the last look at the marker. A gate that could not look follows its fallback.
    moment looked = again.start;
    for (const store_call* each : marker_.family().calls(call)) {
      if (each->verb != store_verb::peek && each->verb != store_verb::claim) continue;
      looked = each->answered() ? each->start : never;
    }
    if (looked == never) return;
    const operation* first = marker_.standing(field::definition(again), looked, again.start);
    if (first == nullptr) return;
    const disturbance* cause = detail::fault_in(*run_, detail::store_misbehaves, first->start.time, again.start.time);
    if (marker_.family().calls(call).empty()) {
      cause = detail::either(cause, detail::upset(*run_, call.node, call.start.time, again.start.time));
    }
    found.blame(fmt::format("{} ran definition {} again at {}, though {}'s marker stood", again.node,
                            field::definition(again), seconds(again.start.time), first->node),
                {first, &again}, detail::excuse_of(cause));
  }

  const history* run_;
  duration lifetime_;
  detail::marker_history marker_{*run_, lifetime_};
  detail::selection set_ups_ = detail::select(*run_, act::set_up);
  detail::selection tear_downs_ = detail::select(*run_, act::tear_down);
};

}  // namespace

verdict run_once(const history& run, duration marker_lifetime) {
  run_once_checker checker{run, marker_lifetime};
  for (const operation* call : detail::select(run, act::gate)) checker.check(*call);
  return checker.found.result();
}

}  // namespace fencepost::model
