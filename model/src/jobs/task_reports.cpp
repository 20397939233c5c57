#include <fencepost/model/jobs.hpp>
#include <ranges>
#include <set>

#include "lock/contender.hpp"

namespace fencepost::model {
namespace {

constexpr duration longest_retry_pause = std::chrono::milliseconds{250};

class task_checker {
 public:
  task_checker(const history& run, const lease_terms& terms, std::size_t kept_results)
      : found{run}, run_{&run}, terms_{&terms}, kept_{kept_results} {}

  void check(const operation& each) {
    if (is_any(each, act::task_state, act::disable, act::enable)) check_error(each);
    if (!is_any(each, act::task, act::task_work, act::task_state, act::schedule)) return;
    found.next();
    if (is(each, act::task) && !detail::cut_short(each)) check_status(each);
    if (is(each, act::task_work)) check_work(each);
    if (is(each, act::schedule)) check_schedule(each);
    if (is(each, act::task_state) && each.how == outcome::ok) {
      check_switch(each, field::disabled(each) != 0, each.start, each.end);
      check_running(each);
      check_results(each);
    }
  }

  detail::findings found;

 private:
  /// Each of these ends by looking, so an error needs a look that failed, or writers that kept coming first.
  void check_error(const operation& call) {
    if (!is_any(call, res::unavailable, res::not_applied)) return;
    found.next();
    const detail::store_calls& made = family_.calls(call);
    if (!made.empty() && (made.back()->failed() || made.back()->verb == store_verb::write)) return;
    found.blame(fmt::format("{} was told {}, but no store call had failed", call.node, describe(call)), {&call});
  }

  void blame(const operation& told, const std::string& truth, const disturbance* cause = nullptr) {
    found.blame(fmt::format("{} had {}, but {}", told.node, describe(told), truth), {&told}, detail::excuse_of(cause));
  }

  [[nodiscard]] const disturbance* store_fault(duration from, duration to) const {
    return detail::fault_in(*run_, detail::store_misbehaves, from, to);
  }

  [[nodiscard]] const detail::contender* contender_of(const operation& call) const {
    const auto own = std::ranges::find(contenders_, &call, &detail::contender::caller);
    return own == contenders_.end() ? nullptr : &*own;
  }

  /// Whether the lease of this run, or of one around it, had been lost by then.
  [[nodiscard]] bool any_lost(const operation* call, moment when) const {
    for (; call != nullptr; call = detail::operation_at(*run_, call->parent)) {
      const detail::contender* own = contender_of(*call);
      if (own != nullptr && own->grant != nullptr && own->lost_at(when)) return true;
    }
    return false;
  }

  void check_status(const operation& call) {
    const detail::contender* own = contender_of(call);
    if (own == nullptr) return blame(call, "it never asked for the lock");
    if (is(call, res::skipped) != (own->asks.back()->reply == store_reply::no)) {
      return blame(call, "its last request was " + describe(*own->asks.back()));
    }
    const operation* work = family_.child(call, act::task_work);
    const bool lost = any_lost(&call, call.end);
    if (is(call, res::unavailable) && own->grant != nullptr && !family_.any_call_failed(call) &&
        detail::too_soon(call.start.time, call.end.time, terms_->timeout)) {
      blame(call, "no store call had failed");
    }
    if (is(call, res::succeeded) && (work == nullptr || work->how != outcome::ok || any_lost(&call, work->end))) {
      blame(call, "its work had not been done under its lease");
    }
    const bool threw = work != nullptr && is(*work, res::threw);
    if (is(call, res::failed) ? !threw || any_lost(&call, work->end) : threw && !lost) {
      blame(call, threw ? "its work threw, with the lease as it was" : "its work had not thrown");
    }
    // Tokens that went back once stay behind the state's for a while.
    const duration since = call.start.time - terms_->lease - detail::store_clock_moved(*run_, call.end.time);
    if (is(call, res::stopped) && !lost) blame(call, "it had not lost its lease", store_fault(since, call.end.time));
    if (is(call, res::disabled)) check_switch(call, true, call.start, call.end);
    if (is(call, res::disabled) && work != nullptr) blame(call, "its work ran");
  }

  void check_work(const operation& work) {
    const operation* call = detail::operation_at(*run_, work.parent);
    const detail::contender* own = detail::contender_behind(contenders_, work);
    if (call == nullptr || own == nullptr) return blame(work, "it had no lease");
    check_switch(work, false, own->grant->end, work.start);
    duration recorded = never.time;
    for (const store_call* each : family_.calls(*call)) {
      if (each->verb == store_verb::claim && work.end < each->start) recorded = std::min(recorded, each->start.time);
    }
    const detail::node_time time{*run_, work.node};
    if (!is(work, res::killed) && time.overdue(work.end.time, {}, recorded)) blame(work, "its end was not recorded");
  }

  /// The last instant at which a switch could take effect.
  [[nodiscard]] duration settled(const operation& change) const {
    duration last = change.end.time;
    for (const store_call* each : family_.calls(change)) last = std::max(last, detail::lands_by(*run_, *each));
    return change.how == outcome::ok ? change.end.time : last;
  }

  /// That the task could have been disabled, or not, at some time in the stretch.
  void check_switch(const operation& seen, bool disabled, moment from, moment to) {
    const auto says = [&](const operation& each, bool off) {
      return each.key == seen.key && is(each, off ? act::disable : act::enable);
    };
    const operation* contrary = nullptr;
    for (const operation& each : run_->operations) {
      if (says(each, !disabled) && each.how == outcome::ok && each.end < from) contrary = &each;
    }
    if (!disabled && contrary == nullptr) return;
    const auto explains = [&](const operation& each) {
      return says(each, disabled) && each.start < to && (contrary == nullptr || settled(each) >= contrary->start.time);
    };
    if (std::ranges::any_of(run_->operations, explains)) return;
    // A store that has forgotten it once is not excused again for each run after that.
    if (contrary != nullptr && forgotten_.contains(contrary)) return;
    const disturbance* cause = contrary == nullptr ? nullptr : store_fault(contrary->start.time, to.time);
    if (cause != nullptr) forgotten_.insert(contrary);
    blame(seen, disabled ? "the task was enabled" : "the task was disabled", cause);
  }

  void check_running(const operation& state) {
    const duration span = terms_->lease + run_->store.clock_margin + detail::drift_over(terms_->lease);
    bool possibly = false;
    for (const detail::contender& each : contenders_) {
      if (!each.name().ends_with(":" + state.key) || state.end < each.first().start) continue;
      const auto released = std::ranges::find_if(each.releases, &store_call::answered);
      const bool clean = released != each.releases.end() && std::ranges::all_of(each.asks, &store_call::answered);
      if ((clean && (*released)->end < state.start) || (each.asks.size() == 1 && each.first().reply == store_reply::no))
        continue;
      for (const detail::store_calls* calls : {&each.asks, &each.renewals}) {
        for (const store_call* call : *calls) possibly |= detail::lands_by(*run_, *call) + span >= state.start.time;
      }
    }
    if (is(state, res::running) && !possibly) {
      const duration since = state.start.time - span - detail::store_clock_moved(*run_, state.end.time);
      blame(state, "nobody held its lock", store_fault(since, state.end.time));
    }
    for (const operation* work : work_) {
      if (!is(state, res::idle) || work->key != state.key || state.start < work->start || work->end < state.end)
        continue;
      const detail::contender* own = detail::contender_behind(contenders_, *work);
      if (own == nullptr || own->loss_time() - detail::drift_over(terms_->lease) <= state.end.time) continue;
      blame(state, work->node + " was running it", store_fault(own->first().start.time, state.end.time));
    }
  }

  void check_results(const operation& state) {
    const detail::selection& results = family_.children(state);
    if (results.size() > kept_) blame(state, fmt::format("it kept {} results", results.size()));
    for (const operation* result : results) {
      const auto could_be = [&](const operation* work) {
        const operation* call = detail::operation_at(*run_, work->parent);
        if (work->key != state.key || field::token(*work) != field::token(*result)) return false;
        if (is(*result, res::stopped)) return !is_any(*call, res::succeeded, res::failed);
        return is(*result, res::succeeded) ? work->how == outcome::ok
                                           : is(*result, res::failed) && is(*work, res::threw);
      };
      // A run that lost its lease before its work could start is recorded as stopped.
      const auto granted = [&](const detail::contender& each) {
        return each.grant != nullptr && each.grant->token == field::token(*result) && !is(*each.caller, res::succeeded);
      };
      if (std::ranges::none_of(work_, could_be) &&
          !(is(*result, res::stopped) && std::ranges::any_of(contenders_, granted))) {
        blame(*result, "there was no such run");
      }
    }
    for (const operation* work : std::views::reverse(work_)) {
      const operation& call = *detail::operation_at(*run_, work->parent);
      if (work->key != state.key || state.start < call.end || !was_recorded(call, *work)) continue;
      const std::int64_t token = field::token(*work);
      if (std::ranges::any_of(results, [&](const operation* each) { return field::token(*each) == token; })) continue;
      if (results.size() == kept_ && field::token(*results.back()) > token) return;
      if (forgotten_.contains(&call)) continue;
      const disturbance* cause = store_fault(call.start.time, state.end.time);
      if (cause != nullptr) forgotten_.insert(&call);
      blame(state, fmt::format("the run with token {} was missing from it", token), cause);
    }
  }

  [[nodiscard]] bool was_recorded(const operation& call, const operation& work) const {
    return is(call, res::succeeded) ||
           (is(call, res::failed) && !family_.any_call_failed(call) && !any_lost(&call, call.end) &&
            work.end < call.end && detail::too_soon(work.end.time, call.end.time, terms_->timeout));
  }

  void check_schedule(const operation& schedule) {
    const detail::node_time time{*run_, schedule.node};
    const duration period = field::period(schedule);
    const detail::contender* last = nullptr;
    const auto check_gap = [&](duration next) {
      duration ended = last->first().start.time;
      for (const store_call* each : family_.calls(schedule)) {
        if (each->start.time < next && !each->background) ended = std::max(ended, each->end.time);
      }
      for (const operation* each : family_.children(schedule)) {
        if (each->start.time < next) ended = std::max(ended, each->end.time);
      }
      if (time.overdue(last->first().start.time, period, next) && time.overdue(ended, longest_retry_pause, next)) {
        blame(schedule, "no run began when one was due, after that at " + seconds(last->first().start.time));
      }
    };
    for (const detail::contender& each : contenders_) {
      if (each.caller != &schedule) continue;
      const duration began = each.first().start.time;
      if (last == nullptr && time.overdue(schedule.start.time, {}, began)) blame(schedule, "it did not begin at once");
      if (last != nullptr && detail::too_soon(last->first().start.time, began, period)) {
        blame(schedule, "a run began at " + seconds(began) + ", within the period of the last");
      }
      if (last != nullptr) check_gap(began);
      last = &each;
    }
    if (last != nullptr) check_gap(schedule.end.time);
    if (last == nullptr && time.overdue(schedule.start.time, {}, schedule.end.time)) blame(schedule, "it never ran");
  }

  const history* run_;
  const lease_terms* terms_;
  std::size_t kept_;
  detail::descendants family_{*run_};
  std::vector<detail::contender> contenders_ = detail::contenders_of(*run_, *terms_);
  detail::selection work_ = detail::select(*run_, act::task_work);
  std::set<const operation*> forgotten_;  ///< What a fault of the store has been found to have undone.
};

}  // namespace

verdict truthful_tasks(const history& run, const lease_terms& terms, std::size_t kept_results) {
  task_checker checker{run, terms, kept_results};
  for (const operation& each : run.operations) checker.check(each);
  return checker.found.result();
}

}  // namespace fencepost::model
