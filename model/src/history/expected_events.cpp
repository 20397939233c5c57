#include "history/expected_events.hpp"

namespace fencepost::model::detail {

verdict expected_events::compare() {
  for (const operation* event : select(*run_, act::event)) {
    if (std::ranges::none_of(kinds_, [&](result_name kind) { return is(*event, kind); })) continue;
    range& seen = by_name_[{event->node, event->result, event->key}];
    seen.total += field::count(*event);
    seen.heard.push_back(event);
  }
  findings found{*run_};
  for (const auto& [name, each] : by_name_) {
    found.next(std::max<std::size_t>(each.heard.size(), 1));
    if (each.total >= each.least && each.total <= each.most) continue;
    const auto& [node, kind, subject] = name;
    found.blame(fmt::format("{}'s observer counted {} for {} of {}, and should have counted {}", node, each.total, kind,
                            model::quoted(subject), each.total < each.least ? each.least : each.most),
                each.heard);
  }
  return found.result();
}

}  // namespace fencepost::model::detail
