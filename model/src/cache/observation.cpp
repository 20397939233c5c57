// What a cache tells of itself: its events and its statistics.
#include <set>

#include "cache/cache_history.hpp"
#include "history/expected_events.hpp"
#include "store/attempts.hpp"

namespace fencepost::model {
namespace {

/// How a request to the store ended, as its cache saw it.
struct request_end {
  const store_call* first;
  const store_call* last;
  bool certain;          ///< If not, it failed, and its caller may have been cancelled while it waited to try again.
  bool crowded = false;  ///< So many may have been open beside it that its failure need not count toward a trip.
};

bool may_be_crowded(const history& run, const cache_terms& terms, const store_call& first) {
  constexpr std::ptrdiff_t crowd_size = 16;
  const duration until = first.start.time + terms.store_budget;
  const auto frozen = detail::stretches_of(run, effect::freezes, first.node);
  const auto overlaps = [&](const auto& each) {
    const bool in_time =
        each.start.time <= until || detail::uncovered(first.start.time, each.start.time, frozen) <= terms.store_budget;
    const duration ended = std::min(each.end.time, first.start.time);
    return each.node == first.node && in_time &&
           detail::uncovered(ended, first.start.time, frozen) <= terms.store_budget;
  };
  // A drill's own caches are not traced.
  const auto is_drill = [&](const operation& each) { return is(each, act::drill) && overlaps(each); };
  return std::ranges::any_of(run.operations, is_drill) ||
         std::ranges::count_if(run.store_calls, overlaps) >= crowd_size;
}

/// In the order of their ends, without those that were surely cancelled.
std::vector<request_end> request_ends(const history& run, const cache_terms& terms) {
  std::vector<request_end> all;
  for (const detail::store_calls& attempts : detail::requests_of(run)) {
    const store_call& last = *attempts.back();
    if (last.reply == store_reply::none) continue;
    const operation* caller = detail::operation_at(run, last.caller);
    const duration pause = detail::backed_off(terms.retry.first_delay, terms.retry.max_delay, attempts.size() - 1);
    const duration left = detail::time_left_after(run, last);
    const bool must_end =
        last.answered() || attempts.size() > terms.retry.retries || left + detail::drift_over(last.allowed) < pause / 2;
    const bool waited_out = (caller == nullptr || !detail::cut_short(*caller)) &&
                            (must_end || detail::node_time{run, last.node}.overdue(last.end.time, pause, never.time));
    all.push_back({attempts.front(), &last, must_end || waited_out,
                   last.failed() && may_be_crowded(run, terms, *attempts.front())});
  }
  std::ranges::sort(all, {}, [](const request_end& each) { return each.last->end; });
  return all;
}

struct count_range {
  void add(bool surely) {
    least += surely ? 1 : 0;
    ++most;
  }
  [[nodiscard]] bool has(std::int64_t count) const { return count >= least && count <= most; }

  std::int64_t least = 0;
  std::int64_t most = 0;
};

/// Follows one process's requests and events, which alternate in the order that they happened.
class failure_tracker {
 public:
  failure_tracker(const cache_terms& terms, detail::findings& found) : terms_{&terms}, found_{&found} {}

  void hear(const request_end& ended) {
    require_told();
    found_->next();
    latest_ = ended;
    const bool counts = closed_ && closed_at_ < ended.first->start;
    if (opened_at_ < ended.first->start && ended.first->start < half_opened_at_)
      blame("asked the store while its circuit was open");
    if (ended.last->failed()) {
      in_a_row_.add(ended.certain);
      // In a crowd, one surely counts if it began after all the failures before it had ended.
      const bool first_of_its_time = std::exchange(last_failure_, ended.last->end) < ended.first->start && all_certain_;
      all_certain_ &= ended.certain;
      if (counts) toward_a_trip_.add(ended.certain && (!ended.crowded || first_of_its_time));
    } else if (counts) {
      toward_a_trip_ = {};
    }
    probe_ended_ = !closed_ && half_opened_at_ < ended.first->start && ended.certain && !ended.crowded;
  }

  void hear(const operation& event) {
    found_->next();
    const bool after_a_failure = latest_ && latest_->last->failed() && latest_->last->end.time == event.start.time;
    const bool after_an_answer = latest_ && latest_->last->answered() && latest_->last->end.time == event.start.time;
    bool right = event.key == terms_->name;
    if (is(event, res::cache_bypassed)) {
      right &= after_a_failure && !std::exchange(failing_, true);
    } else if (is(event, res::cache_recovered)) {
      right &= after_an_answer && std::exchange(failing_, false) && in_a_row_.has(field::count(event));
    } else if (is(event, res::breaker_opened)) {
      right &= !closed_ ||
               (after_a_failure && toward_a_trip_.most >= static_cast<std::int64_t>(terms_->consecutive_failures));
      std::tie(closed_, probe_ended_, opened_at_, half_opened_at_) = std::tuple{false, false, event.start, never};
    } else if (is(event, res::breaker_half_opened)) {
      half_opened_at_ = event.start;
    } else if (is(event, res::breaker_closed)) {
      right &= after_an_answer;
      std::tie(closed_, probe_ended_, closed_at_, toward_a_trip_) = std::tuple{true, false, event.start, count_range{}};
    }
    if (!right) found_->blame(fmt::format("{} heard {}, with no cause", event.node, describe(event)), {&event});
  }

  /// That the last request's end brought the events that it should have.
  void require_told() {
    if (!latest_) return;
    if (latest_->last->answered() ? failing_ : latest_->certain && !failing_) {
      blame(failing_ ? "did not say that its store had recovered" : "did not say that its store had failed");
    }
    if (probe_ended_ || (closed_ && toward_a_trip_.least >= static_cast<std::int64_t>(terms_->consecutive_failures))) {
      blame("did not tell its breaker");
    }
    if (latest_->last->answered()) in_a_row_ = {};
  }

 private:
  void blame(const std::string& what) {
    found_->blame(fmt::format("after {}, the cache {}", describe(*latest_->last), what), {});
  }

  const cache_terms* terms_;
  detail::findings* found_;
  std::optional<request_end> latest_;
  count_range in_a_row_;
  count_range toward_a_trip_;
  bool failing_ = false;
  bool closed_ = true;
  bool probe_ended_ = false;
  bool all_certain_ = true;
  moment last_failure_;
  moment closed_at_;
  moment opened_at_ = never;
  moment half_opened_at_ = never;
};

verdict failures_are_told(const detail::cache_history& cache) {
  detail::findings found{*cache.run};
  const std::vector<request_end> ends = request_ends(*cache.run, *cache.terms);
  std::map<std::string_view, failure_tracker> by_node;
  auto next = ends.begin();
  const auto catch_up = [&](moment now) {
    for (; next != ends.end() && next->last->end < now; ++next) {
      if (const auto own = by_node.find(next->last->node); own != by_node.end()) own->second.hear(*next);
    }
  };
  for (const operation& each : cache.run->operations) {
    if (!is_any(each, act::open_store, act::event)) continue;
    catch_up(each.start);
    if (is(each, act::open_store)) by_node.insert_or_assign(each.node, failure_tracker{*cache.terms, found});
    if (is(each, act::event) && !is(each, res::eviction_risk) && by_node.contains(each.node))
      by_node.at(each.node).hear(each);
  }
  catch_up(never);
  for (auto& [node, tracker] : by_node) tracker.require_told();
  return found.result();
}

/// A load that threw is reported if no caller got its exception.
void expect_refresh_failures(const detail::cache_history& cache, detail::expected_events& events) {
  for (const operation* load : cache.loads) {
    if (load->how != outcome::failed) continue;
    const detail::node_time time{*cache.run, load->node};
    bool possibly_heard = !time.overdue(load->end.time, {}, never.time);
    bool surely_heard = false;
    for (const operation& get : cache.run->operations) {
      if (!is(get, act::get) || get.node != load->node || get.key != load->key) continue;
      const bool waited =
          time.at_once(get.end.time, load->end.time) && (detail::cut_short(get) || is(get, res::load_failed));
      possibly_heard |= waited;
      surely_heard |= waited && is(get, res::load_failed) && load->parent == detail::id_of(*cache.run, &get);
    }
    if (!surely_heard) events.add(load->node, res::cache_refresh_failed, cache.terms->name, !possibly_heard);
  }
}

/// The backlog can overflow only at a write that finds it full.
void expect_overflows(const detail::cache_history& cache, detail::expected_events& events) {
  const auto owed = [&](const operation& each) {
    return detail::is_write(each) && each.how != outcome::ok && !is(each, res::killed);
  };
  const auto record = [](const operation& each) {
    return std::pair{each.key, each.key.empty() ? field::tags(each) : 0};
  };
  for (const operation& write : cache.run->operations) {
    if (!owed(write)) continue;
    std::set<std::pair<std::string, std::int64_t>> others;
    bool first_debt = true;
    for (const operation& each : cache.run->operations) {
      if (!owed(each) || each.node != write.node || !(each.end < write.end) ||
          !cache.same_life(write.node, each.start, write.end))
        continue;
      first_debt &= others.size() < cache.terms->max_pending_invalidations && write.end < cache.made_up_for(each) &&
                    record(each) != record(write) && record(each) != std::pair{std::string{}, std::int64_t{}};
      if (record(each) != record(write)) others.insert(record(each));
    }
    if (others.size() >= cache.terms->max_pending_invalidations) {
      events.add(write.node, res::invalidation_overflow, cache.terms->name, first_debt);
    }
  }
}

/// What each counter of one process may read at `now`.
std::map<std::string_view, count_range> counts_at(const detail::cache_history& cache,
                                                  const std::vector<request_end>& ends, const operation& now) {
  std::map<std::string_view, count_range> counts;
  const auto own = [&](const auto& each) {
    return each.node == now.node && each.start < now.start && cache.same_life(now.node, each.start, now.start);
  };
  const detail::node_time time{*cache.run, now.node};
  for (const operation& each : cache.run->operations) {
    if (!own(each) || (detail::is_scoped(each) && !is(each, act::peek))) continue;
    const bool ended = each.end < now.start;
    if (detail::is_read(each)) {
      const bool known = ended && !detail::cut_short(each);
      if (!known || is(each, res::hit)) counts[counter::hits].add(known);
      if (!known || is(each, res::stale)) counts[counter::stale_hits].add(known);
      if (!known || !is_any(each, res::hit, res::stale)) counts[counter::misses].add(known);
      if (!known || (detail::bypassed(each) && !is(each, res::hit)) || is(each, res::load_failed))
        counts[counter::bypasses].add(known && detail::bypassed(each));
    }
    if (is(each, act::get) && !is_any(each, res::hit, res::unavailable)) {
      // Its load, if it has one of its own, may be about to start, or about to be written back.
      const operation* load = cache.family.child(each, act::load);
      const bool started = load != nullptr && load->start < now.start;
      const bool running = started && now.start < load->end;
      if (!started && (load == nullptr || time.at_once(load->start.time, now.start.time))) {
        if (load != nullptr || !time.overdue(now.start.time, {}, never.time)) counts[counter::loads].add(false);
      }
      if (load == nullptr && !is(each, res::loaded)) {
        count_range& rejected = counts[counter::rejected_loads];
        rejected.add(ended && is(each, res::overloaded) && rejected.least == 0);
      }
      const duration done =
          load != nullptr ? load->end.time : cache.looked_until(each).time + cache.terms->queue_timeout;
      if (!time.overdue(done, cache.terms->store_budget, now.start.time)) counts[counter::open_loads].add(running);
    }
    if (is(each, act::load)) counts[counter::loads].add(true);
    if (is(each, act::load) && ended && each.how != outcome::ok) {
      counts[counter::failed_loads].add(!time.at_once(each.end.time, now.start.time));
    }
  }
  for (const request_end& each : ends) {
    if (own(*each.last) && each.last->failed() && each.last->end < now.start)
      counts[counter::store_failures].add(each.certain);
  }
  const bool in_debt = cache.in_debt(now.node, now.start, now.start, [](const operation& /*write*/) { return true; });
  const auto just_owed = [&](const operation& each) {
    return detail::is_write(each) && each.how != outcome::ok && own(each) && each.end < now.start &&
           now.start < cache.made_up_for(each);
  };
  counts[counter::pending_invalidations] = {
      std::ranges::any_of(cache.run->operations, just_owed) ? 1 : 0,
      in_debt ? static_cast<std::int64_t>(cache.terms->max_pending_invalidations) : 0};
  return counts;
}

}  // namespace

verdict cache_events(const history& run, const cache_terms& terms) {
  const detail::cache_history cache{run, terms};
  verdict told = failures_are_told(cache);
  if (told) return told;
  detail::expected_events events{run, {res::cache_refresh_failed, res::invalidation_overflow}};
  expect_refresh_failures(cache, events);
  expect_overflows(cache, events);
  verdict counted = events.compare();
  *counted.counts += *told.counts;
  return counted;
}

verdict cache_statistics(const history& run, const cache_terms& terms) {
  const detail::cache_history cache{run, terms};
  const std::vector<request_end> ends = request_ends(run, terms);
  detail::findings found{run};
  std::map<std::string_view, count_range> counts;
  for (const operation* seen : detail::select(run, act::statistic)) {
    found.next();
    if (seen->key == counter::hits) counts = counts_at(cache, ends, *seen);  // It is the first of each reading.
    const count_range& expected = counts[seen->key];
    if (expected.has(field::count(*seen))) continue;
    found.blame(fmt::format("{}'s statistics had {} {}, and there were {} to {}", seen->node, field::count(*seen),
                            seen->key, expected.least, expected.most),
                {seen});
  }
  return found.result();
}

}  // namespace fencepost::model
