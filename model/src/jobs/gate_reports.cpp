#include <fencepost/model/jobs.hpp>

#include "history/expected_events.hpp"
#include "jobs/marker.hpp"
#include "lock/contender.hpp"
#include "store/attempts.hpp"

namespace fencepost::model {
namespace {

/// How far one call of a gate got, by the last attempt at each of its requests.
struct passage {
  [[nodiscard]] bool locked() const { return lock != nullptr && lock->grant != nullptr; }

  /// Whether it had a cause to fall back: it could not read the marker under the lock, or had no lock.
  [[nodiscard]] bool unguarded() const {
    if (locked()) return reads.size() < 2 || reads.back()->failed();
    return lock != nullptr || (!reads.empty() && reads.front()->failed());
  }

  const operation* call = nullptr;
  const detail::contender* lock = nullptr;
  detail::store_calls reads;
  detail::store_calls writes;
};

std::vector<passage> passages_of(const history& run, const std::vector<detail::contender>& contenders) {
  std::map<const operation*, passage> by_call;
  for (const operation* call : detail::select(run, act::gate)) by_call[call].call = call;
  for (const detail::contender& each : contenders) {
    if (by_call.contains(each.caller)) by_call[each.caller].lock = &each;
  }
  for (const detail::store_calls& attempts : detail::requests_of(run)) {
    const store_call* last = attempts.back();
    const auto own = by_call.find(detail::operation_at(run, last->caller));
    if (own == by_call.end() || last->verb == store_verb::release) continue;
    (last->verb == store_verb::write ? own->second.writes : own->second.reads).push_back(last);
  }
  std::vector<passage> all;
  all.reserve(by_call.size());
  for (auto& [call, each] : by_call) all.push_back(std::move(each));
  return all;
}

class gate_checker {
 public:
  gate_checker(const history& run, const gate_terms& terms) : found{run}, run_{&run}, terms_{&terms} {}

  void check(const passage& one) {
    const operation& call = *one.call;
    found.next();
    const operation* set_up = marker_.family().child(call, act::set_up);
    using enum gate_terms::fallback_choice;
    if (set_up != nullptr && one.unguarded() && terms_->fallback != proceed) blame(call, "it ran with no guard");
    if (set_up != nullptr && !one.locked() && !one.unguarded()) blame(call, "it ran without asking for the lock");
    if (detail::cut_short(call)) return;
    if (is(call, res::threw) != (set_up != nullptr && set_up->how == outcome::failed)) {
      blame(call, "that is not what became of its steps");
    }
    if (is(call, res::skipped) &&
        (set_up != nullptr || one.reads.empty() || one.reads.back()->reply != store_reply::yes)) {
      blame(call, "it had seen no marker");
    }
    const auto chosen = is(call, res::gave_up) ? skip : is(call, res::refused) ? fail : proceed;
    if (is_any(call, res::gave_up, res::refused, res::ran_without_lock) &&
        (!one.unguarded() || chosen != terms_->fallback)) {
      blame(call, one.unguarded() ? "its fallback is another" : "it had no cause to fall back");
    }
    if (one.unguarded() && one.reads.size() < 2) blame(call, "it did not look at the marker once more");
    if (is_any(call, res::ran, res::ran_not_recorded, res::ran_without_lock) && set_up != nullptr)
      check_record(one, *set_up);
  }

  void check_destroy(const operation& call) {
    found.next();
    const operation* work = marker_.family().child(call, act::tear_down);
    const moment began = work == nullptr ? never : work->start;
    const moment ended = work == nullptr ? call.start : work->end;
    bool cleared_before = false;
    bool cleared_after = false;
    duration tried_after = never.time;
    for (const store_call* each : marker_.family().calls(call)) {
      const bool written = each->verb == store_verb::write && each->reply == store_reply::yes;
      cleared_before |= written && each->end < began;
      cleared_after |= written && ended < each->start && each->end < call.end;
      if (ended < each->start) tried_after = std::min(tried_after, each->start.time);
    }
    if (work != nullptr && !cleared_before) blame(*work, "the marker had not been cleared");
    if (work != nullptr) check_signs_of_life(call, *work);
    // A sign of life that is on its way comes first.
    if (work != nullptr && !is(*work, res::killed) &&
        detail::node_time{*run_, call.node}.overdue(ended.time, terms_->lock.timeout, tried_after)) {
      blame(*work, "the marker was not cleared again");
    }
    if (detail::cut_short(call)) return;
    const bool troubled =
        marker_.family().any_call_failed(call) || !detail::too_soon(ended.time, call.end.time, terms_->lock.timeout);
    if (is(call, res::not_started) != (work == nullptr)) blame(call, "that is not what became of its work");
    if (is(call, res::threw) != (work != nullptr && work->how == outcome::failed))
      blame(call, "its work ended otherwise");
    // Two clears in a row that each took most of a marker's life leave it unsure that it is still listed.
    const bool slow = is(call, res::not_started) &&
                      !detail::too_soon(call.start.time, call.end.time, terms_->marker_lifetime * 4 / 3);
    if (is_any(call, res::not_started, res::done_not_cleared) && !troubled && !slow)
      blame(call, "no store call had failed");
    if (is_any(call, res::done, res::threw) && !cleared_after && (is(call, res::done) || !troubled)) {
      blame(call, "the marker had not been cleared after the work");
    }
  }

  detail::findings found;

 private:
  void blame(const operation& told, const std::string& truth, const disturbance* cause = nullptr) {
    found.blame(fmt::format("{} had {}, but {}", told.node, describe(told), truth), {&told}, detail::excuse_of(cause));
  }

  void check_signs_of_life(const operation& call, const operation& work) {
    const detail::node_time time{*run_, call.node};
    const duration ends = std::min(work.end.time, time.life_ends(work.start.time));
    duration quiet_since = work.start.time;
    for (const store_call* each : marker_.family().calls(call)) {
      if (each->start.time > ends || time.overdue(quiet_since, terms_->marker_lifetime / 3, each->start.time)) break;
      quiet_since = std::max(quiet_since, each->end.time);
    }
    if (quiet_since < ends && time.overdue(quiet_since, terms_->marker_lifetime / 3, ends)) {
      blame(work, "it gave no sign of life after " + seconds(quiet_since));
    }
  }

  void check_record(const passage& one, const operation& set_up) {
    const operation& call = *one.call;
    if (is(call, res::ran_without_lock) == one.locked()) return blame(call, "that is not what became of its lock");
    const store_call* last = one.writes.empty() || one.writes.back()->start < set_up.end ? nullptr : one.writes.back();
    if (is(call, res::ran) != (last != nullptr && last->reply == store_reply::yes)) {
      return blame(call, "that is not what became of its marker");
    }
    if (is(call, res::ran) && last->length != terms_->marker_lifetime)
      blame(call, "its marker lasts " + seconds(last->length));
    if (!is(call, res::ran_not_recorded) || marker_.family().any_call_failed(call) || one.lock->lost_at(call.end))
      return;
    // A destroyer that did not clear is believed for one lifetime, and a call that lost its lease may still write.
    const auto got_in_the_way = [&](const operation& each) {
      if (&each == &call || call.end < each.start || !is_any(each, act::destroy, act::gate)) return false;
      const bool lingers =
          is(each, act::destroy) && (!is_any(each, res::done, res::threw) || marker_.family().any_call_failed(each));
      const duration extra = lingers ? terms_->marker_lifetime + detail::drift_over(terms_->marker_lifetime) +
                                           run_->store.clock_margin + detail::store_clock_moved(*run_, call.end.time)
                                     : duration{};
      const bool writes =
          is(each, act::destroy) || std::ranges::any_of(marker_.family().calls(each), [&](const store_call* made) {
            return made->verb == store_verb::write && detail::lands_by(*run_, *made) >= one.lock->grant->start.time;
          });
      return writes && marker_.settled(each) + extra >= one.lock->grant->start.time;
    };
    // Another definition's marker can expire between the read and the write that replaces it.
    const bool replaced_in_vain =
        one.writes.size() == 1 && one.writes[0]->start < set_up.start && one.writes[0]->reply == store_reply::no;
    if (replaced_in_vain || std::ranges::any_of(run_->operations, got_in_the_way)) return;
    blame(call, "nothing had kept it from writing its marker",
          detail::either(
              detail::fault_in(*run_, detail::store_misbehaves, call.start.time, call.end.time),
              detail::fault_in(*run_, effect::rolls_back, call.start.time - terms_->marker_lifetime, call.end.time)));
  }

  const history* run_;
  const gate_terms* terms_;
  detail::marker_history marker_{*run_, terms_->marker_lifetime};
};

}  // namespace

verdict truthful_gates(const history& run, const gate_terms& terms) {
  const std::vector<detail::contender> contenders = detail::contenders_of(run, terms.lock);
  gate_checker checker{run, terms};
  for (const passage& each : passages_of(run, contenders)) checker.check(each);
  for (const operation* each : detail::select(run, act::destroy)) checker.check_destroy(*each);
  return checker.found.result();
}

verdict gate_cost(const history& run, const gate_terms& terms) {
  const std::vector<detail::contender> contenders = detail::contenders_of(run, terms.lock);
  const detail::marker_history marker{run, terms.marker_lifetime};
  detail::findings found{run};
  for (const passage& each : passages_of(run, contenders)) {
    found.next();
    const operation& call = *each.call;
    const bool had_a_value = each.reads.size() == 2 && each.reads.back()->reply == store_reply::yes;
    if (each.reads.size() > 2 || each.writes.size() > (had_a_value ? 2U : 1U)) {
      found.blame(
          fmt::format("{}'s gate made {} reads and {} writes", call.node, each.reads.size(), each.writes.size()),
          {&call});
    }
    if (each.lock == nullptr || each.reads.empty()) continue;
    if (const operation* first = marker.standing(field::definition(call), call.start, each.reads.front()->end)) {
      found.blame(fmt::format("{} asked for the lock, though {}'s marker stood", call.node, first->node),
                  {first, &call},
                  detail::excuse_of(detail::fault_in(run, detail::store_misbehaves, first->start.time, call.end.time)));
    }
  }
  return found.result();
}

verdict gate_events(const history& run, const gate_terms& terms, std::string_view gate_name) {
  const std::vector<detail::contender> contenders = detail::contenders_of(run, terms.lock);
  detail::expected_events events{run, {res::gate_unguarded}};
  for (const passage& each : passages_of(run, contenders)) {
    if (!each.unguarded() || is(*each.call, res::skipped)) continue;
    events.add(each.call->node, res::gate_unguarded, gate_name, !detail::cut_short(*each.call));
  }
  return events.compare();
}

}  // namespace fencepost::model
