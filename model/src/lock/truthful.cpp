#include <fencepost/model/lock.hpp>

#include "lock/holding.hpp"

namespace fencepost::model {
namespace {

class lock_answer_checker {
 public:
  lock_answer_checker(const history& run, const lock_terms& terms) : found{run}, run_{&run}, terms_{&terms} {}

  void check_name(std::string_view key, const std::vector<detail::holding>& all) {
    for (const detail::holding& held : all) {
      found.next();
      const operation& call = *held.acquire;
      if (is(call, res::busy)) check_busy(key, call, all);
      if (is(call, res::unavailable) && !family_.any_call_failed(call) && !disturbed(call)) {
        found.blame(fmt::format("{} was told that the store was unavailable, and nothing had failed", call.node),
                    {&call});
      }
      if (held.granted()) check_renewal(key, held, all);
      if (held.confirmed != nullptr) check_release(key, held);
      if (held.signal != nullptr) check_finality(key, held);
    }
  }

  void check_throttles() {
    std::map<std::string_view, detail::selection> granted;
    for (const operation* call : detail::select(*run_, act::throttle)) {
      if (is(*call, res::acquired)) granted[call->key].push_back(call);
    }
    const duration period = terms_->throttle_period - detail::drift_over(terms_->throttle_period);
    for (const auto& [key, calls] : granted) {
      for (auto first = calls.begin(); first != calls.end(); ++first) {
        found.next();
        const duration from = (*first)->start.time;
        detail::selection inside;
        for (auto next = first; next != calls.end() && (*next)->start.time < from + period; ++next) {
          if ((*next)->end.time < from + period) inside.push_back(*next);
        }
        if (inside.size() <= terms_->throttle_grants) continue;
        found.blame(fmt::format("the throttle {} made {} grants in one period", model::quoted(key), inside.size()),
                    inside, excuse(effect::loses_data | effect::moves_store_clock, from, from + period));
      }
    }
  }

  void check_stamps() {
    for (const operation& each : run_->operations) {
      if (is(each, act::stamp)) found.next();
      if (is(each, act::stamp) && each.how == outcome::ok && field::own_reply(each) != 1) {
        found.blame(fmt::format("{} got the reply to another request", each.node), {&each});
      }
      const operation* stamp = is(each, act::stamp_found) ? detail::operation_at(*run_, each.parent) : nullptr;
      if (stamp != nullptr && stamp->how == outcome::failed) {
        found.blame(fmt::format("{} was told that a write had not happened and never would, and it did", stamp->node),
                    {stamp, &each});
      }
    }
  }

  detail::findings found;

 private:
  [[nodiscard]] std::string excuse(unsigned effects, duration from, duration to) const {
    return detail::excuse_of(detail::fault_in(*run_, effects, from, to));
  }

  [[nodiscard]] bool disturbed(const operation& call) const {
    return detail::upset(*run_, call.node, call.start.time, call.end.time) != nullptr;
  }

  /// The last instant at which the store could still show a trace of this call.
  [[nodiscard]] duration reach_of(const detail::holding& held) const {
    if (!disturbed(*held.acquire)) {
      if (held.confirmed != nullptr) return held.confirmed->end.time;
      if (is(*held.acquire, res::busy)) return held.acquire->end.time;
    }
    if (held.granted() && held.signal == nullptr && held.given_up == never.time) return never.time;
    const duration lingers = terms_->clean_up + (2 * terms_->lease);
    duration reach = std::max(held.last_activity, std::min(held.deadline, never.time)) + lingers;
    // A command can be held up for as long as one fault follows another.
    for (bool grew = true; std::exchange(grew, false);) {
      for (const disturbance& each : run_->faults) {
        const duration lands = each.end + lingers;
        if (each.start > reach || lands <= reach || !detail::on_path(*run_, each, held.acquire->node)) continue;
        std::tie(reach, grew) = std::pair{lands, true};
      }
    }
    return reach;
  }

  void check_busy(std::string_view key, const operation& call, const std::vector<detail::holding>& all) {
    duration last_trace = -never.time;
    for (const detail::holding& other : all) {
      if (other.acquire == &call || call.end < other.acquire->start) continue;
      last_trace = std::max(last_trace, reach_of(other));
      if (last_trace >= call.start.time) return;
    }
    // A lease that a rollback brought back, or that the store's clock lengthened, lasts only so long.
    const duration since = call.start.time - (2 * terms_->lease) - detail::store_clock_moved(*run_, call.end.time);
    found.blame(fmt::format("{} was told at {} that {} was busy, when nobody else held it or waited for it", call.node,
                            seconds(call.end.time), model::quoted(key)),
                {&call}, excuse(effect::rolls_back | effect::moves_store_clock, since, call.end.time));
  }

  // A request that was sent twice can land twice, and so take the lock again for the same owner.
  void check_renewal(std::string_view key, const detail::holding& held, const std::vector<detail::holding>& all) {
    if (held.last_look == held.acquire) return;
    const duration sent = held.deadline - terms_->lease;
    for (const detail::holding& other : all) {
      if (!other.granted() || other.acquire->start < held.acquire->end || other.acquire->end.time >= sent) continue;
      const operation& grant = *held.acquire;
      const disturbance* cause =
          detail::either(detail::fault_in(*run_, effect::rolls_back, grant.start.time, held.deadline),
                         detail::upset(*run_, grant.node, grant.start.time, grant.end.time));
      found.blame(fmt::format("{} renewed {} after {} had been granted it", grant.node, model::quoted(key),
                              other.acquire->node),
                  {&grant, other.acquire, held.last_look}, detail::excuse_of(cause));
    }
  }

  void check_release(std::string_view key, const detail::holding& held) {
    for (const operation* look : inspections_) {
      if (look->key != key || field::token(*look) != field::token(*held.acquire) || look->start < held.confirmed->end) {
        continue;
      }
      found.blame(fmt::format("{} was told that it had released {}, and the store still showed it as the holder",
                              held.acquire->node, model::quoted(key)),
                  {held.confirmed, look},
                  excuse(effect::rolls_back | effect::moves_store_clock, held.acquire->start.time, look->end.time));
    }
  }

  void check_finality(std::string_view key, const detail::holding& held) {
    for (const operation* later : family_.children(*held.acquire)) {
      if (later->start < held.signal->start) continue;
      const bool has_time = is_any(*later, act::look, act::status) && field::time_left(*later) > duration::zero();
      const bool differs = is(*later, act::status) && later->result != held.signal->result;
      if (has_time || differs || (is(*later, act::renew) && is(*later, res::held))) {
        found.blame(fmt::format("{}'s lease on {} was {}, and that was not final", later->node, model::quoted(key),
                                held.signal->result),
                    {held.signal, later});
      }
    }
  }

  const history* run_;
  const lock_terms* terms_;
  detail::descendants family_{*run_};
  detail::selection inspections_ = detail::select(*run_, act::inspect);
};

}  // namespace

verdict truthful_locks(const history& run, const lock_terms& terms) {
  lock_answer_checker checker{run, terms};
  for (const auto& [key, all] : detail::holdings_of(run)) checker.check_name(key, all);
  checker.check_throttles();
  checker.check_stamps();
  return checker.found.result();
}

}  // namespace fencepost::model
