#include <fencepost/model/lock.hpp>

#include "lock/holding.hpp"

namespace fencepost::model {

using detail::holding;

verdict mutual_exclusion(const history& run, const lock_terms& terms) {
  const unsigned assumed_away = effect::erases | effect::rolls_back | effect::moves_store_clock |
                                (terms.waits_after_restart ? 0 : effect::empties);
  detail::findings found{run};
  for (const auto& [key, all] : detail::holdings_of(run)) {
    std::vector<const holding*> valid;
    for (const holding& next : all) {
      const duration from = next.acquire->end.time;
      if (!next.granted() || next.valid_until() <= from) continue;
      found.next();
      std::erase_if(valid, [&](const holding* each) { return each->valid_until() <= from; });
      for (const holding* earlier : valid) {
        // Either of the two may have been granted first, and its answer held up.
        const duration asked = std::min(earlier->acquire->start.time, next.acquire->start.time);
        std::string excuse = detail::revocation_in(run, *earlier->acquire, asked, from, assumed_away);
        if (excuse.empty()) excuse = detail::revocation_in(run, *next.acquire, asked, earlier->acquire->end.time, 0);
        found.blame(fmt::format("{} and {} both held {} from {} to {}", earlier->acquire->node, next.acquire->node,
                                model::quoted(key), seconds(from),
                                seconds(std::min(earlier->valid_until(), next.valid_until()))),
                    {earlier->acquire, earlier->last_look, next.acquire}, std::move(excuse));
        if (found.settled()) return found.result();
      }
      valid.push_back(&next);
    }
  }
  return found.result();
}

namespace {

// A token is the greater of the clock and the last token plus one, so it takes the failure of both to lower it.
std::string token_excuse(const history& run, const operation& rival, const operation& grant) {
  const duration to = grant.end.time;
  const disturbance* clock = detail::fault_in(run, effect::moves_store_clock | effect::skews_store_clock, {}, to);
  if (detail::store_clock_moved(run, to) >= std::chrono::minutes{1}) return detail::excuse_of(clock);
  const disturbance* loss = detail::fault_in(run, effect::loses_data, std::min(rival.start.time, grant.start.time), to);
  return clock != nullptr && loss != nullptr ? detail::excuse_of(clock) + " and " + detail::excuse_of(loss) : "";
}

}  // namespace

verdict fencing_monotonic(const history& run) {
  detail::findings found{run};
  for (const auto& [key, all] : detail::holdings_of(run)) {
    std::vector<std::pair<moment, const operation*>> highest_by;
    std::map<std::int64_t, const operation*> by_token;
    for (const holding& next : all) {
      if (!next.granted()) continue;
      found.next();
      const operation* grant = next.acquire;
      const std::int64_t token = field::token(*grant);
      const auto later =
          std::ranges::partition_point(highest_by, [&](const auto& each) { return each.first < grant->start; });
      const operation* rival = by_token.try_emplace(token, grant).first->second;
      if (later != highest_by.begin() && field::token(*std::prev(later)->second) >= token) {
        rival = std::prev(later)->second;
      }
      if (rival != grant) {
        found.blame(fmt::format("{} got token {} for {} at {}, after {} had got {}", grant->node, token,
                                model::quoted(key), seconds(grant->end.time), rival->node, field::token(*rival)),
                    {rival, grant}, token_excuse(run, *rival, *grant));
      }
      if (highest_by.empty() || token > field::token(*highest_by.back().second)) {
        highest_by.emplace_back(grant->end, grant);
      }
    }
  }
  return found.result();
}

verdict fenced_writes(const history& run) {
  detail::findings found{run};
  std::map<std::string_view, const operation*> latest;
  for (const operation* write : detail::select(run, act::resource_write)) {
    found.next();
    if (!is(*write, res::accepted)) continue;
    const operation* before = std::exchange(latest[write->key], write);
    const std::int64_t count = before == nullptr ? 0 : field::count(*before);
    if (field::count(*write) == count + 1) continue;
    found.blame(fmt::format("an update of {} was lost at {}: a count of {} was overwritten with {}",
                            model::quoted(write->key), seconds(write->end.time), count, field::count(*write)),
                {before, write});
  }
  return found.result();
}

}  // namespace fencepost::model
