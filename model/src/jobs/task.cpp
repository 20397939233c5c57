#include <fencepost/model/jobs.hpp>

#include "history/expected_events.hpp"

namespace fencepost::model {

verdict task_progress(const history& run) {
  const detail::selection marks = detail::select(run, act::mark);
  const detail::selection work = detail::select(run, act::task_work);
  detail::findings found{run};
  for (const operation* mark : marks) {
    found.next();
    const duration reached = field::wall_time(*mark);
    const auto same_window = [&](const operation* each) {
      return each->key == mark->key && field::wall_time(*each) == reached;
    };
    const auto earned = [&](const operation* each) {
      return same_window(each) && each->how == outcome::ok && each->end < mark->end;
    };
    if (reached != duration::zero() && std::ranges::none_of(work, earned)) {
      const auto culprit = std::ranges::find_if(work, same_window);
      found.blame(fmt::format("the mark of {} passed work that was not finished", model::quoted(mark->key)),
                  {culprit == work.end() ? nullptr : *culprit, mark});
    }
    const auto went_back_from = [&](const operation& earlier) {
      if (earlier.key != mark->key || mark->start < earlier.end || field::wall_time(earlier) <= reached) return;
      const disturbance* cause =
          detail::fault_in(run, effect::loses_data | effect::damages, earlier.start.time, mark->end.time);
      found.blame(fmt::format("the mark of {} went back from {} to {}", model::quoted(mark->key),
                              seconds(field::wall_time(earlier)), seconds(reached)),
                  {&earlier, mark}, detail::excuse_of(cause));
    };
    // Once a mark has shown what the store has now, the one before it cannot be what a later one went back from.
    const operation* latest = nullptr;
    const auto consider = [&](const operation& each) {
      if (each.key == mark->key && each.end < mark->start && (latest == nullptr || latest->start < each.start))
        latest = &each;
    };
    for (const operation* earlier : marks) consider(*earlier);
    const auto overtaken = [&](const operation& each) { return latest != nullptr && each.end < latest->start; };
    for (const operation* earlier : marks) {
      if (!overtaken(*earlier)) went_back_from(*earlier);
    }
    for (const operation* each : work) {
      const operation* call = detail::operation_at(run, each->parent);
      if (call != nullptr && is(*call, res::succeeded) && call->end < mark->start && !overtaken(*call))
        went_back_from(*each);
    }
  }
  return found.result();
}

verdict task_events(const history& run) {
  detail::expected_events events{run, {res::task_failed}};
  std::map<std::string_view, std::string_view> names;
  for (const store_call& each : run.store_calls) {
    const std::string_view key = each.key;
    names[key.substr(key.rfind(':') + 1)] = key.substr(key.find(':', key.find(':') + 1) + 1);
  }
  for (const operation* work : detail::select(run, act::task_work)) {
    if (!is(*work, res::threw)) continue;
    const bool lived = detail::node_time{run, work->node}.overdue(work->end.time, {}, never.time);
    events.add(work->node, res::task_failed, names[work->key], lived);
  }
  return events.compare();
}

}  // namespace fencepost::model
