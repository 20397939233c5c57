#include <fencepost/model/store.hpp>

#include "store/attempts.hpp"

namespace fencepost::model {
namespace {

class retry_checker {
 public:
  retry_checker(const history& run, const retry_terms& terms) : found{run}, run_{&run}, terms_{&terms} {}

  void check(const detail::store_calls& attempts) {
    if (detail::is_late_release(*run_, *attempts.front(), terms_->timeout)) return;  // See `lock_requests`.
    found.next();
    check_timeout(*attempts.front());
    if (!attempts.front()->failed()) return;
    const detail::node_time time{*run_, attempts.front()->node};
    for (std::size_t index = 0; index < attempts.size() && attempts[index]->failed(); ++index) {
      const store_call& failure = *attempts[index];
      const duration pause = detail::backed_off(terms_->first_delay, terms_->max_delay, index);
      const bool may_go_on = failure.reply != store_reply::refused && (index < terms_->retries || terms_->persists);
      if (index + 1 < attempts.size()) {
        const duration next = attempts[index + 1]->start.time;
        if (!may_go_on) blame(failure, "was tried again, and should not have been");
        if (detail::too_soon(failure.end.time, next, pause / 2) || time.overdue(failure.end.time, pause, next)) {
          blame(failure, fmt::format("was tried again after {}, and not {} to {}", seconds(next - failure.end.time),
                                     seconds(pause / 2), seconds(pause)));
        }
      } else if (may_go_on && (index < terms_->retries || finishes_work(failure))) {
        const duration left = detail::time_left_after(*run_, failure);
        if (left > pause + detail::drift_over(failure.allowed) &&
            time.overdue(failure.end.time, pause, family_.abandoned_at(failure))) {
          blame(failure, fmt::format("was given up with {} of its timeout left", seconds(left)));
        }
      }
    }
  }

  detail::findings found;

 private:
  void blame(const store_call& call, const std::string& what) {
    found.blame(describe(call) + " " + what, {detail::operation_at(*run_, call.caller)});
  }

  // A request has the whole timeout, unless it goes on with one that came before it.
  void check_timeout(const store_call& first) {
    if (first.allowed == terms_->timeout || detail::first_attempt(*run_, first).allowed == terms_->timeout) return;
    blame(first, fmt::format("was given {}, and the timeout is {}", seconds(first.allowed), seconds(terms_->timeout)));
  }

  /// A release, or what a task or a gate records once its work has ended.
  [[nodiscard]] bool finishes_work(const store_call& call) const {
    const operation* caller = detail::operation_at(*run_, call.caller);
    if (call.verb == store_verb::release || caller == nullptr) return call.verb == store_verb::release;
    moment begun{};
    for (const store_call* each : family_.calls(*caller)) {
      if (each->verb == store_verb::acquire && each->start < call.start) begun = each->start;
    }
    // What a gate began to ask while its tear-down ran is only a sign of life.
    const moment asked = detail::first_attempt(*run_, call).start;
    return std::ranges::any_of(family_.children(*caller), [&](const operation* work) {
      return is_any(*work, act::task_work, act::set_up, act::tear_down) && begun < work->start && work->end < asked;
    });
  }

  const history* run_;
  const retry_terms* terms_;
  detail::descendants family_{*run_};
};

}  // namespace

verdict store_retries(const history& run, const retry_terms& terms) {
  retry_checker checker{run, terms};
  for (const detail::store_calls& attempts : detail::requests_of(run)) checker.check(attempts);
  return checker.found.result();
}

}  // namespace fencepost::model
