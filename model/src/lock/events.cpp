#include "history/expected_events.hpp"
#include "lock/contender.hpp"

namespace fencepost::model {
namespace {

// A release begins a few handlers before its first store call. What happens in between may or may not be told.
void expect_of_renewals(const detail::contender& held, const detail::node_time& time, detail::expected_events& events) {
  detail::store_calls by_end = held.renewals;
  std::ranges::sort(by_end, {}, &store_call::end);
  std::int64_t failures = 0;
  for (const store_call* each : by_end) {
    if (each->reply == store_reply::none) continue;
    if (held.lost_at(each->end) || each->reply == store_reply::no || each->end.time > held.over) return;
    const bool surely = !time.at_once(each->end.time, held.over);
    if (each->failed() && failures == 0) events.add(held.node(), res::renewal_failed, held.name(), surely);
    if (each->answered() && failures > 0)
      events.add(held.node(), res::renewal_recovered, held.name(), surely, failures);
    failures = each->failed() ? failures + 1 : 0;
  }
}

void expect_of_loss(const history& run, const lease_terms& terms, const detail::contender& held,
                    const detail::node_time& time, detail::expected_events& events) {
  if (!held.releases.empty() && !held.lost_at(held.releases.front()->start)) return;
  const duration slowness =
      held.revocation != nullptr ? duration{} : detail::slowness_to_notice(run, terms, held, held.over);
  if (held.loss_time() - detail::drift_over(terms.lease) > held.over) return;
  events.add(held.node(), res::lease_lost, held.name(), time.overdue(held.loss_time(), slowness, held.over));
}

// A caller that was cancelled between two attempts has not seen its release fail.
void expect_of_release(const detail::descendants& family, const detail::contender& held, const detail::node_time& time,
                       detail::expected_events& events) {
  bool possibly = false;
  bool surely = false;
  for (const store_call* each : held.releases) {
    const auto retries_it = [&](const store_call* other) {
      return other->deadline == each->deadline && each->end < other->start;
    };
    const auto confirmed_it = [&](const store_call* other) { return other->answered() && other->end < each->end; };
    if (!each->failed() || std::ranges::any_of(held.releases, retries_it) ||
        std::ranges::any_of(held.releases, confirmed_it)) {
      continue;
    }
    const bool cancelled = family.abandoned_at(*each) != never.time;
    possibly = true;
    surely |= !cancelled && time.overdue(each->end.time, std::chrono::seconds{1}, never.time);
  }
  if (possibly) events.add(held.node(), res::release_failed, held.name(), surely);
}

}  // namespace

verdict lease_events(const history& run, const lease_terms& terms) {
  detail::expected_events events{run,
                                 {res::lease_lost, res::renewal_failed, res::renewal_recovered, res::release_failed}};
  const std::vector<detail::contender> all = detail::contenders_of(run, terms);
  const detail::descendants family{run};
  for (const detail::contender& held : all) {
    if (held.grant == nullptr) continue;
    const detail::node_time time{run, held.node()};
    expect_of_renewals(held, time, events);
    expect_of_loss(run, terms, held, time, events);
    expect_of_release(family, held, time, events);
  }
  return events.compare();
}

}  // namespace fencepost::model
