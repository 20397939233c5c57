#include "linearizability/schedule.hpp"

#include <algorithm>
#include <map>

#include "history/invariant.hpp"

namespace fencepost::model::detail {

schedule::schedule(std::vector<entry> calls) : entries{std::move(calls)} {
  std::ranges::stable_sort(entries, {}, [](const entry& each) {
    const bool certain = each.what->how == outcome::ok;
    return std::pair{!certain, certain ? each.what->end : each.what->start};
  });
  std::map<std::pair<std::string_view, std::vector<std::string>>, std::size_t> groups;
  for (std::uint32_t index = 0; index < entries.size(); ++index) {
    const call& each = *entries[index].what;
    if (each.how == outcome::ok) {
      by_start_.push_back(index);
      continue;
    }
    const auto [group, is_new] = groups.try_emplace({each.action, each.arguments}, doubtful.size());
    if (is_new) doubtful.emplace_back();
    doubtful[group->second].push_back(index);
  }
  std::ranges::stable_sort(by_start_, {}, [&](std::uint32_t index) { return entries[index].what->start; });
  assign_slots();
  for (const std::uint32_t index : just_started()) open_[entries[index].slot] = index;
}

// A call that starts at the moment when another returns overlaps it.
void schedule::assign_slots() {
  std::vector<std::uint32_t> free;
  std::uint32_t next = 0;
  for (std::uint32_t ending = 0; ending < returns(); ++ending) {
    for (; next < returns() && entries[by_start_[next]].what->start <= entries[ending].what->end; ++next) {
      if (free.empty()) {
        free.push_back(static_cast<std::uint32_t>(open_.size()));
        open_.push_back(none);
      }
      entries[by_start_[next]].slot = free.back();
      free.pop_back();
    }
    started_.push_back(next);
    free.push_back(entries[ending].slot);
  }
  started_.push_back(next);
}

void schedule::move_to(std::uint32_t next_return) {
  invariant(next_return <= returns(), "the search stays within its history");
  while (at_ < next_return) {
    open_[entries[at_++].slot] = none;
    for (const std::uint32_t index : just_started()) open_[entries[index].slot] = index;
  }
  while (at_ > next_return) {
    for (const std::uint32_t index : just_started()) open_[entries[index].slot] = none;
    --at_;
    open_[entries[at_].slot] = at_;
  }
}

}  // namespace fencepost::model::detail
