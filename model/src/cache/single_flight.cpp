#include "cache/cache_history.hpp"

namespace fencepost::model {
namespace {

bool changes(const operation& write, const std::string& key) {
  return detail::is_write(write) && (write.key.empty() || write.key == key);
}

/// For a cache whose store calls are unknown: whether the store could have shown two callers different things.
bool generation_may_differ(const history& run, const cache_terms& terms, const operation& first,
                           const operation& second, moment asked) {
  const operation& asker = *detail::operation_at(run, first.parent);
  if (terms.evicts || is(asker, res::stale) || field::tags(first) != field::tags(second)) return true;
  if (detail::bypassed(asker) || detail::bypassed(*detail::operation_at(run, second.parent))) return true;
  const auto was_outdated = [&](const operation& load) {
    return std::ranges::any_of(run.operations, [&](const operation& write) {
      return changes(write, load.key) && write.how == outcome::ok && load.start < write.start && write.end < asked;
    });
  };
  return std::ranges::any_of(run.operations, [&](const operation& each) {
    if (second.start < each.start) return false;
    // A dropped tag leaves its entries to expire, and a write that was cut short is made up for later.
    if (changes(each, first.key)) return each.key.empty() || each.how != outcome::ok || asked < each.end;
    return is(each, act::load) && each.key == first.key && each.how == outcome::ok && each.end < second.start &&
           each.end.time + terms.store_budget >= asked.time && !was_outdated(each);
  });
}

/// The revisions that a `get` saw, or nothing if it did not see the store.
std::optional<std::int64_t> generation_seen(const detail::cache_history& cache, const operation& get) {
  const detail::store_calls& made = cache.family.calls(get);
  if (made.empty() || !made.back()->answered() || detail::bypassed(get)) return std::nullopt;
  return (*std::ranges::find_if(made, &store_call::answered))->token;
}

/// A caller that saw the store shares the load of one that saw the same. One that did not shares any load, unless its
/// node has written since that began.
bool could_not_share(const detail::cache_history& cache, const operation& earlier, const operation& later) {
  const moment joined = cache.looked_until(later);
  const auto written_since = [&](const operation& each) {
    return changes(each, later.key) && each.node == later.node && cache.looked_until(earlier) < each.start &&
           each.start < joined;
  };
  const std::optional<std::int64_t> seen = generation_seen(cache, later);
  if (!seen) return std::ranges::any_of(cache.run->operations, written_since);
  if (seen != generation_seen(cache, earlier)) return true;
  // A result that is no status does not say whether the tags of the entry were distrusted, or could not be read.
  const auto unsure = [&](const operation& get) {
    const moment looked = cache.looked_until(get);
    return (detail::cut_short(get) || is(get, res::load_failed)) &&
           (cache.circuit_open(get.node, get.start, looked) ||
            !detail::too_soon(get.start.time, looked.time, cache.terms->store_budget) ||
            cache.in_debt(get.node, get.start, looked, [](const operation& write) { return write.key.empty(); }));
  };
  return unsure(earlier) || unsure(later);
}

/// A load for a read that bypassed the store is needless if the node should still have had an earlier one's value.
void check_not_kept(const detail::cache_history& cache, const operation& load, detail::findings& found) {
  const history& run = *cache.run;
  const operation* asker = detail::operation_at(run, load.parent);
  if (cache.terms->outage_lifetime == duration::zero() || asker == nullptr || !detail::bypassed(*asker)) return;
  const moment looked = cache.looked_until(*asker);
  if (detail::fault_in(run, effect::freezes, asker->start.time, load.start.time, load.node) != nullptr) return;
  for (const operation* earlier : cache.loads) {
    const operation* first = detail::operation_at(run, earlier->parent);
    if (first == nullptr || earlier->node != load.node || earlier->key != load.key || !detail::bypassed(*first))
      continue;
    if (first->how != outcome::ok || looked < first->end || !cache.same_life(load.node, earlier->start, looked))
      continue;
    if (!detail::too_soon(earlier->start.time, load.start.time, cache.terms->outage_lifetime)) continue;
    const auto drops_it = [&](const operation& each) {
      const bool saw_the_store = detail::is_read(each) && each.key == load.key && !detail::bypassed(each);
      return (saw_the_store || changes(each, load.key)) && each.node == load.node && first->start < each.end &&
             each.start < load.start;
    };
    if (std::ranges::any_of(run.operations, drops_it)) continue;
    found.blame(
        fmt::format("{} loaded {} again in an outage, within its outage_lifetime", load.node, model::quoted(load.key)),
        {earlier, &load});
  }
}

void check_pair(const detail::cache_history& cache, const operation& first, const operation& second,
                detail::findings& found) {
  const history& run = *cache.run;
  const operation* earlier = detail::operation_at(run, first.parent);
  const operation* later = detail::operation_at(run, second.parent);
  if (earlier == nullptr || later == nullptr) return;
  const moment asked = std::min(earlier->start, later->start);
  // A load that has outlasted all its time, which it can only while frozen, is not waited for.
  const disturbance* cause = detail::fault_in(run, effect::freezes, asked.time, second.start.time, second.node);
  if (cache.terms->traced) {
    if (cache.looked_until(*later) < cache.looked_until(*earlier)) std::swap(earlier, later);
    if (could_not_share(cache, *earlier, *later)) return;
  } else {
    if (generation_may_differ(run, *cache.terms, first, second, asked)) return;
    cause = detail::either(detail::upset(run, second.node, asked.time, second.start.time),
                           detail::fault_in(run, detail::store_misbehaves, asked.time, second.start.time));
  }
  found.blame(fmt::format("{} began a second load of {} at {}, though nothing had outdated the first", second.node,
                          model::quoted(second.key), seconds(second.start.time)),
              {&first, &second}, detail::excuse_of(cause));
}

}  // namespace

verdict single_flight(const history& run, const cache_terms& terms) {
  const detail::cache_history cache{run, terms};
  detail::findings found{run};
  detail::selection running;
  for (const operation* load : cache.loads) {
    found.next();
    std::erase_if(running, [&](const operation* each) { return each->end < load->start; });
    detail::selection here{load};
    for (const operation* other : running) {
      if (other->node != load->node) continue;
      if (!detail::is_nested(run, *other)) here.push_back(other);
      if (other->key == load->key) check_pair(cache, *other, *load, found);
    }
    if (here.size() > terms.max_loads && !detail::is_nested(run, *load)) {
      found.blame(fmt::format("{} ran {} loads at once, against a cap of {}", load->node, here.size(), terms.max_loads),
                  here);
    }
    if (terms.traced) check_not_kept(cache, *load, found);
    // Its time counts from just before it began, and a freeze can come between.
    const operation* asker = detail::operation_at(run, load->parent);
    if (is(*load, res::cancelled) && detail::too_soon(load->start.time, load->end.time, terms.load_timeout)) {
      const disturbance* cause = detail::fault_in(run, effect::freezes, load->start.time, load->start.time, load->node);
      found.blame(fmt::format("a shared load of {} on {} was cancelled before its time was up",
                              model::quoted(load->key), load->node),
                  {asker, load}, detail::excuse_of(cause));
    }
    running.push_back(load);
  }
  return found.result();
}

}  // namespace fencepost::model
