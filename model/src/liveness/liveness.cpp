#include <fencepost/model/liveness.hpp>

#include "history/query.hpp"

namespace fencepost::model {

verdict recovers(const history& run, duration bound) {
  detail::findings found{run};
  for (const operation* work : detail::select(run, act::recover)) {
    found.next();
    if (work->how == outcome::ok && work->end.time - work->start.time <= bound) continue;
    found.blame(fmt::format("{} made no progress in the {} after {}, though all faults had ended{}", work->node,
                            seconds(bound), seconds(work->start.time), work->key.empty() ? "" : ": " + work->key),
                {work});
  }
  return found.result();
}

verdict no_leaks(const history& run) {
  detail::findings found{run};
  for (const operation* audit : detail::select(run, act::audit)) {
    found.next();
    if (field::count(*audit) == 0) continue;
    found.blame(fmt::format("at rest, the count of {} is {}", audit->key, field::count(*audit)), {audit});
  }
  return found.result();
}

verdict in_time(const history& run) {
  const detail::descendants family{run};
  detail::findings found{run};
  for (const operation& call : run.operations) {
    if (call.limit == duration::zero()) continue;
    found.next();
    if (call.end.time - call.start.time <= call.limit) continue;
    auto not_its_own = detail::stretches_of(run, effect::freezes, call.node);
    for (const operation* work : family.children(call)) not_its_own.emplace_back(work->start.time, work->end.time);
    const duration ended = std::min(call.end.time, detail::node_time{run, call.node}.life_ends(call.start.time));
    const duration took = detail::uncovered(call.start.time, ended, std::move(not_its_own));
    if (took <= call.limit + detail::drift_over(call.limit)) continue;
    found.blame(fmt::format("{}'s {} took {}, against a limit of {}", call.node, call.action, seconds(took),
                            seconds(call.limit)),
                {&call});
  }
  return found.result();
}

}  // namespace fencepost::model
