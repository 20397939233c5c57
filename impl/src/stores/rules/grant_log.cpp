#include "stores/rules/grant_log.hpp"

namespace fencepost::detail {

void grant_log::add(duration granted, const std::string& owner) {
  if (owners_.insert(owner).second) by_time_.emplace(granted, owner);
}

grant_log::answer grant_log::ask(const throttle_request& request, duration now, duration margin) {
  const duration counts_after = now - request.period - margin;
  while (!by_time_.empty() && by_time_.begin()->first <= counts_after) {
    owners_.erase(by_time_.extract(by_time_.begin()).mapped());
  }
  if (owners_.contains(request.owner.text)) return {};  // Its answer was lost.
  const std::size_t allowed = std::max<std::size_t>(request.grants, 1);
  if (by_time_.size() >= allowed) {
    const auto last_to_end = std::next(by_time_.begin(), static_cast<std::ptrdiff_t>(by_time_.size() - allowed));
    return {.wait = last_to_end->first - counts_after};
  }
  add(now, request.owner.text);
  return {.is_new = true};
}

}  // namespace fencepost::detail
