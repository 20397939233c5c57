#include <fencepost/model/snapshot.hpp>
#include <map>

#include "history/query.hpp"

namespace fencepost::model {
namespace {

const operation* fetch_behind(const history& run, const operation& poll) {
  const operation* fetch = detail::operation_at(run, static_cast<operation_id>(field::source(poll)));
  const bool fits = fetch != nullptr && is(*fetch, act::fetch) && fetch->how == outcome::ok && fetch->node == poll.node;
  return fits ? fetch : nullptr;
}

}  // namespace

verdict single_fetch(const history& run, duration interval) {
  detail::findings found{run};
  std::map<std::string_view, const operation*> latest;
  for (const operation* fetch : detail::select(run, act::fetch)) {
    found.next();
    const operation* before = std::exchange(latest[fetch->node], fetch);
    if (before == nullptr) continue;
    if (detail::fault_in(run, effect::kills, before->start.time, fetch->start.time, fetch->node) != nullptr) continue;
    const duration rest = before->how == outcome::ok ? interval - detail::drift_over(interval) : duration{};
    if (fetch->start < before->end || fetch->start.time - before->end.time < rest) {
      found.blame(fmt::format("{} fetched at {} and again at {}", fetch->node, seconds(before->start.time),
                              seconds(fetch->start.time)),
                  {before, fetch});
    }
  }
  return found.result();
}

verdict fresh_polls(const history& run, duration interval) {
  detail::findings found{run};
  for (const operation* poll : detail::select(run, act::poll)) {
    const operation* fetch = poll->how == outcome::ok ? fetch_behind(run, *poll) : nullptr;
    if (fetch == nullptr) continue;
    found.next();
    const duration age =
        detail::uncovered(fetch->end.time, poll->start.time, detail::stretches_of(run, effect::freezes, poll->node));
    if (age > interval + detail::drift_over(interval)) {
      found.blame(fmt::format("{} was given a value that was {} old", poll->node, seconds(age)), {fetch, poll});
    }
  }
  return found.result();
}

verdict truthful_polls(const history& run) {
  const detail::selection fetches = detail::select(run, act::fetch);
  detail::findings found{run};
  for (const operation& each : run.operations) {
    if (!is_any(each, act::judge, act::poll)) continue;
    found.next();
    const auto failed_meanwhile = [&](const operation* fetch) {
      return fetch->node == each.node && fetch->how != outcome::ok && fetch->start < each.end &&
             fetch->end.time >= each.start.time;
    };
    if (is(each, act::judge) && is(each, res::dead)) {
      found.blame(fmt::format("{} judged {} dead, and it was alive", each.node, model::quoted(each.key)), {&each});
    } else if (is(each, act::poll) && each.how == outcome::ok && fetch_behind(run, each) == nullptr) {
      found.blame(fmt::format("{} was given a value that no fetch had returned", each.node), {&each});
    } else if (is(each, act::poll) && is(each, res::threw) && std::ranges::none_of(fetches, failed_meanwhile)) {
      found.blame(fmt::format("{} was given the failure of a fetch that it had not shared", each.node), {&each},
                  detail::excuse_of(detail::fault_in(run, effect::freezes, each.start.time, each.end.time, each.node)));
    }
  }
  return found.result();
}

}  // namespace fencepost::model
