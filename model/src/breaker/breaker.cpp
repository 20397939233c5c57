#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fencepost/model/breaker.hpp>
#include <map>
#include <set>

#include "history/query.hpp"

namespace fencepost::model {
namespace {

/// The reference: it keeps every outcome, and counts them again for each decision.
class reference_breaker {
 public:
  explicit reference_breaker(const breaker_terms& terms) : terms_{&terms} {}

  /// Gives what should have been recorded, if that was something else.
  std::optional<std::string> step(const operation& event, operation_id id) {
    const duration now = field::steady_time(event);
    if (is(event, act::isolate) || is(event, act::reset)) {
      enter(is(event, act::reset) ? res::closed.text : res::isolated.text, {});
      return std::nullopt;
    }
    if (state_ == res::half_open.text && !permits_.empty() && now >= until_)
      enter(res::open.text, until_ + terms_->break_length);
    if (state_ == res::open.text && now >= until_) enter(res::half_open.text, {});
    if (is(event, act::state) && event.result != state_) return std::string{state_};
    if (is(event, act::admit)) return admit(event, id);
    if (is(event, act::report) && event.parent && permits_.erase(*event.parent) != 0) report(event, now);
    return std::nullopt;
  }

  std::vector<std::string_view> transitions;

 private:
  void enter(std::string_view state, duration until) {
    if (state != state_) transitions.push_back(state);
    state_ = state;
    until_ = until;
    permits_.clear();
    outcomes_.clear();
  }

  std::optional<std::string> admit(const operation& event, operation_id id) {
    if (state_ == res::closed.text || (state_ == res::half_open.text && permits_.empty())) {
      permits_.insert(id);
      until_ = field::steady_time(event) + terms_->probe_timeout;
      return is(event, res::admitted) ? std::nullopt : std::optional<std::string>{"admitted"};
    }
    const duration wait = state_ == res::isolated.text ? duration::max() : until_ - field::steady_time(event);
    if (is(event, res::refused) && duration{field::nanoseconds_to_wait(event)} == wait) return std::nullopt;
    return state_ == res::isolated.text ? "refused until a reset" : "refused for " + seconds(wait);
  }

  void report(const operation& event, duration now) {
    if (is(event, res::neutral)) return;
    outcomes_.emplace_back(now, is(event, res::failure));
    if (is(event, res::success) && state_ == res::half_open.text) enter(res::closed.text, {});
    if (is(event, res::failure) && (state_ == res::half_open.text || trips(now)))
      enter(res::open.text, now + terms_->break_length);
  }

  [[nodiscard]] bool trips(duration now) const {
    const duration tenth = terms_->window / 10;
    std::size_t calls = 0;
    std::size_t failures = 0;
    std::size_t in_a_row = 0;
    for (const auto& [time, failed] : outcomes_) {
      in_a_row = failed ? in_a_row + 1 : 0;
      if (tenth == duration::zero() || (now / tenth) - (time / tenth) >= 10) continue;
      ++calls;
      failures += failed ? 1 : 0;
    }
    if (tenth == duration::zero()) return in_a_row >= terms_->threshold;
    return calls >= terms_->threshold && 100 * failures >= terms_->percent * calls;
  }

  const breaker_terms* terms_;
  std::string_view state_ = res::closed.text;
  duration until_{};
  std::set<operation_id> permits_;  ///< Those that the present state issued.
  std::vector<std::pair<duration, bool>> outcomes_;
};

struct breaker_life {
  reference_breaker model;
  const operation* last = nullptr;
  std::vector<std::string_view> transitions;
};

/// Of the attempts at one call, which ended in `report`, or was killed if that is null.
void check_attempts(const history& run, const breaker_terms& terms, const operation& admit,
                    const detail::selection& attempts, const operation* report, detail::findings& found) {
  if (attempts.size() > terms.retries + 1) found.blame("a call was tried more often than its limit", attempts);
  const detail::node_time time{run, admit.node};
  const bool timed = terms.timeout != duration::zero();
  for (std::size_t index = 0; index < attempts.size(); ++index) {
    found.next();
    const operation& tried = *attempts[index];
    const duration most = detail::backed_off(terms.first_delay, terms.max_delay, index);
    const bool ends_it = tried.how == outcome::ok || is(tried, res::fatal);
    // An attempt's time counts from just before it began, and a freeze can come between.
    const duration since = index == 0 ? admit.start.time : attempts[index - 1]->end.time;
    const duration began = time.awake(since, tried.start.time) < tried.start.time - since ? since : tried.start.time;
    const bool overran = timed && !detail::too_soon(began, tried.end.time, terms.attempt_timeout);
    const auto out_of_time = [&](duration at) { return !detail::too_soon(admit.start.time, at, terms.timeout); };
    if (index + 1 < attempts.size()) {
      const operation& next = *attempts[index + 1];
      // One that failed after its time was up has timed out, whatever it threw.
      if (timed && ends_it && !(overran && is(tried, res::fatal)))
        found.blame("a call was tried again, and should not have been", {&tried, &next});
      if (detail::too_soon(tried.end.time, next.start.time, most / 2) ||
          time.overdue(tried.end.time, most, next.start.time)) {
        found.blame(fmt::format("{} waited {} before retry {}, and should have waited {} to {}", next.node,
                                seconds(next.start.time - tried.end.time), index + 1, seconds(most / 2), seconds(most)),
                    {&tried, &next});
      }
    } else if (timed && report != nullptr && is(*report, res::failure) && !ends_it && index < terms.retries &&
               !out_of_time(report->start.time + most)) {
      found.blame("a call was given up with retries and time left", {&tried, report});
    }
    if (!timed) continue;
    const bool by_its_caller = index + 1 == attempts.size() && (report == nullptr || is(*report, res::neutral));
    if (is(tried, res::cancelled) && !by_its_caller && !overran && !out_of_time(tried.end.time)) {
      found.blame("an attempt was cancelled before its time was up", {&tried});
    }
    if (time.overdue(admit.start.time, terms.timeout, tried.end.time))
      found.blame("a call went on past its timeout", {&tried});
  }
  if (timed && report != nullptr && !is(*report, res::neutral) &&
      is(*report, res::success) != (attempts.back()->how == outcome::ok)) {
    found.blame("a call did not end as its last attempt did", {attempts.back(), report});
  }
}

void check_retries(const history& run, const breaker_terms& terms, detail::findings& found) {
  const detail::descendants family{run};
  for (const operation* admit : detail::select(run, act::admit)) {
    detail::selection attempts = family.children(*admit);
    std::erase_if(attempts, [](const operation* each) { return !is(*each, act::attempt); });
    if (!attempts.empty()) check_attempts(run, terms, *admit, attempts, family.child(*admit, act::report), found);
  }
}

}  // namespace

verdict breaker_model(const history& run, const breaker_terms& terms) {
  detail::findings found{run};
  std::map<std::string_view, std::vector<breaker_life>> lives;
  for (const operation& event : run.operations) {
    std::vector<breaker_life>& own = lives[event.node];
    if (is(event, act::new_breaker)) own.push_back({reference_breaker{terms}});
    if (own.empty()) continue;
    if (is(event, act::transition)) own.back().transitions.emplace_back(event.result);
    if (!is_any(event, act::isolate, act::reset, act::admit, act::report, act::state)) continue;
    found.next();
    own.back().last = &event;
    if (const auto expected = own.back().model.step(event, detail::id_of(run, &event))) {
      found.blame(fmt::format("at {} {}'s breaker said {}, and the model {}", seconds(event.start.time), event.node,
                              event.result, *expected),
                  {&event});
    }
  }
  for (const auto& [node, own] : lives) {
    for (const breaker_life& life : own) {
      if (life.transitions == life.model.transitions) continue;
      found.blame(fmt::format("{}'s breaker reported the transitions [{}], and the model [{}]", node,
                              fmt::join(life.transitions, ", "), fmt::join(life.model.transitions, ", ")),
                  {life.last});
    }
  }
  check_retries(run, terms, found);
  return found.result();
}

}  // namespace fencepost::model
