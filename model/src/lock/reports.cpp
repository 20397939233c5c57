#include "lock/contender.hpp"

namespace fencepost::model {
namespace {

class report_checker {
 public:
  report_checker(const history& run, const lease_terms& terms) : found{run}, run_{&run}, terms_{&terms} {}

  void check(const operation& call) {
    if (is(call, act::acquire) && is(call, res::acquired)) return check_lease(call);
    if (!is_any(call, act::acquire, act::inspect, act::force_release, act::throttle) || detail::cut_short(call)) return;
    const detail::store_calls& made = family_.calls(call);
    if (made.empty() && is(call, res::gave_up)) return;  // The calls for several names belong to the first.
    found.next();
    if (made.empty() || !fits(call, *made.back())) {
      blame(call, made.empty() ? "no store call was made" : "the last store call was " + describe(*made.back()));
    }
  }

  detail::findings found;

 private:
  void blame(const operation& told, const std::string& truth) {
    found.blame(fmt::format("{} was told {}, but {}", told.node, describe(told), truth),
                {detail::operation_at(*run_, told.parent), &told});
  }

  [[nodiscard]] bool fits(const operation& call, const store_call& last) const {
    if (is(call, res::gave_up)) return true;
    if (is(call, act::acquire)) {
      if (is(call, res::busy)) return last.reply == store_reply::no;
      return last.reply != store_reply::no;
    }
    if (call.how != outcome::ok && !is(call, res::busy)) return last.failed();
    if (is(call, act::force_release) && is(call, res::held)) {
      const auto seen = std::ranges::find(family_.calls(call), store_reply::yes, &store_call::reply);
      return last.verb == store_verb::release && last.answered() && (*seen)->owner == last.owner;
    }
    if (is(call, act::inspect) && last.token != field::token(call)) return false;
    if (is(call, act::throttle) && last.retry_after != field::retry_after(call)) return false;
    return last.reply == (is_any(call, res::held, res::acquired) ? store_reply::yes : store_reply::no);
  }

  void check_lease(const operation& grant) {
    found.next();
    const detail::contender* held = detail::contender_behind(contenders_, grant);
    if (held == nullptr) return blame(grant, "the store had granted no such lease in time");
    const detail::node_time time{*run_, grant.node};
    // What a task records of its time is only what it may count on.
    const bool exact = is(*held->caller, act::acquire);
    check_time_left(*held, grant, exact);
    for (const operation* each : family_.children(grant)) {
      found.next();
      if (is(*each, act::look)) check_time_left(*held, *each, exact);
      if (is(*each, act::signal)) check_signal(*held, *each, time);
      if (is(*each, act::renew)) check_renew(*held, *each, grant);
      if (is(*each, act::release)) check_release(*held, *each, time);
    }
    check_work(*held, grant, time);
  }

  void check_time_left(const detail::contender& held, const operation& look, bool exact) {
    const duration left = held.lost_at(look.end) ? duration{} : held.valid_until(look.end) - look.end.own;
    if (exact ? field::time_left(look) != left : field::time_left(look) > left && held.revocation == nullptr) {
      blame(look, "it had " + seconds(left));
    }
  }

  void check_signal(const detail::contender& held, const operation& signal, const detail::node_time& time) {
    if (is(signal, res::revoked)) {
      if (held.revocation == nullptr) return blame(signal, "no renewal had been refused");
      if (time.overdue(held.revocation->end.time, {}, signal.start.time))
        blame(signal, "that had been known for a while");
    } else if (is(signal, res::expired)) {
      if (held.revocation != nullptr || !held.lost_at(signal.start)) blame(signal, "it had not run out");
    } else if (time.overdue(held.loss_time(), detail::drift_over(terms_->lease),
                            std::min(held.over, signal.start.time))) {
      blame(signal, "it had been lost before that");
    }
  }

  void check_renew(const detail::contender& held, const operation& renew, const operation& grant) {
    if (is(renew, res::held)) {
      const bool asked = std::ranges::any_of(
          held.extensions, [&](const store_call* each) { return renew.start < each->start && each->end < renew.end; });
      if (held.lost_at(renew.end)) blame(renew, "the lease had been lost");
      if (!asked && renew.end.own - held.grant->start.own < terms_->max_hold)
        blame(renew, "the store had not renewed it");
    } else if (is(renew, res::lost) && !held.lost_at(renew.end)) {
      const operation* release = family_.child(grant, act::release);
      if (release == nullptr || renew.end < release->start) blame(renew, "the lease was held");
    }
  }

  void check_release(const detail::contender& held, const operation& release, const detail::node_time& time) {
    const auto confirmed_by = [&](moment when) {
      return std::ranges::any_of(held.releases,
                                 [&](const store_call* each) { return each->answered() && each->end < when; });
    };
    if (is(release, res::confirmed) && !confirmed_by(release.end)) blame(release, "the store had confirmed none");
    const detail::store_calls& own = family_.calls(release);
    if (is(release, res::unconfirmed) && (own.empty() || !own.back()->failed()))
      blame(release, "no store call had failed");
    if (!is(release, res::dropped)) return;
    duration sent = never.time;
    for (const store_call* each : held.releases) {
      if (release.start < each->start) sent = std::min(sent, each->start.time);
      if (each->answered()) sent = std::min(sent, each->end.time);
    }
    if (time.overdue(release.start.time, {}, sent)) blame(release, "no release was sent");
  }

  void check_work(const detail::contender& held, const operation& grant, const detail::node_time& time) {
    const operation* scope = is(*held.caller, act::acquire) ? family_.child(grant, act::with_lock) : held.caller;
    if (scope == nullptr) return;
    const operation* stop = family_.child(grant, act::stop);
    const operation* end = family_.child(grant, act::release);
    const duration stopped =
        std::min({stop != nullptr ? stop->start.time : never.time, end != nullptr ? end->start.time : never.time,
                  time.life_ends(held.first().start.time)});
    if (time.overdue(held.loss_time(), detail::slowness_to_notice(*run_, *terms_, held, stopped), stopped)) {
      found.blame(fmt::format("{} lost {} at {}, and its work was not stopped", grant.node, model::quoted(grant.key),
                              seconds(held.loss_time())),
                  {&grant, stop});
    }
    if (stop != nullptr && !held.lost_at(stop->start) && !detail::cut_short(*scope)) {
      blame(*stop, "its lease was held, and its caller had not been cancelled");
    }
  }

  const history* run_;
  const lease_terms* terms_;
  detail::descendants family_{*run_};
  std::vector<detail::contender> contenders_ = detail::contenders_of(*run_, *terms_);
};

}  // namespace

verdict lease_reports(const history& run, const lease_terms& terms) {
  report_checker checker{run, terms};
  for (const operation& each : run.operations) checker.check(each);
  return checker.found.result();
}

}  // namespace fencepost::model
