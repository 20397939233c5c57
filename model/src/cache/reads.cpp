#include "cache/cache_history.hpp"

namespace fencepost::model {
namespace {

bool outdates(const operation& write, const operation& source) {
  return detail::aims_at(write, source.key, field::tags(source)) &&
         (is(source, act::load) ? source.start : source.end) < write.start;
}

/// Whether the node may have been running as many loads as it can at some time during the read.
bool was_at_its_cap(const history& run, const cache_terms& terms, const detail::selection& loads,
                    const operation& read) {
  const detail::node_time time{run, read.node};
  const auto overlaps = [&](const operation* load) {
    return load->node == read.node && (load->start < read.end || time.at_once(load->start.time, read.end.time)) &&
           (read.start < load->end || time.at_once(load->end.time, read.start.time));
  };
  // Loads that had their slots may have been killed before they could start.
  return std::cmp_greater_equal(std::ranges::count_if(loads, overlaps), terms.max_loads) ||
         !time.overdue(read.end.time, {}, never.time);
}

void check_lifetime(const detail::cache_history& cache, const operation& read, const operation& source,
                    detail::findings& found) {
  const history& run = *cache.run;
  const cache_terms& terms = *cache.terms;
  const duration lifetime = std::max(terms.lifetime, terms.time_to_idle);
  if (lifetime == duration::zero() || (terms.traced && detail::is_scoped(read))) return;
  const store_call* write = terms.traced && !is(read, res::loaded) ? cache.write_of(source) : nullptr;
  duration since = write != nullptr ? detail::lands_by(run, *write) : source.end.time + terms.store_budget;
  // An earlier attempt at the write may have been the one that landed, and later.
  for (const store_call& each : run.store_calls) {
    if (write != nullptr && each.verb == store_verb::write && each.token == write->token)
      since = std::max(since, detail::lands_by(run, each));
  }
  // Each `get` that found the entry, or may have, keeps an idle one alive.
  for (const store_call& each : run.store_calls) {
    if (terms.time_to_idle == duration::zero() || read.end < each.start) break;
    if (each.verb != store_verb::claim || each.reply == store_reply::no || each.caller == detail::id_of(run, &read))
      continue;
    if (detail::record_of(each).substr(4) == read.key) since = std::max(since, detail::lands_by(run, each));
  }
  const duration life = lifetime + (is(read, res::stale) ? terms.max_stale : duration{});
  if (read.start.time - since <= life + detail::drift_over(life) + std::chrono::milliseconds{1}) return;
  const disturbance* cause =
      detail::fault_in(run, effect::moves_store_clock | effect::rolls_back, source.start.time, read.end.time);
  if (write == nullptr)
    cause = detail::either(cause, detail::upset(run, source.node, source.end.time, read.start.time));
  found.blame(fmt::format("{} read a value of {} that was past its lifetime", read.node, model::quoted(read.key)),
              {&source, &read}, detail::excuse_of(cause));
}

}  // namespace

verdict fail_open(const history& run, const cache_terms& terms) {
  const detail::selection loads = detail::select(run, act::load);
  detail::findings found{run};
  for (const operation& call : run.operations) {
    if (!(detail::is_read(call) || detail::is_write(call) || is(call, act::health))) continue;
    if (is(call, res::killed) || call.end == never) continue;
    found.next();
    if (terms.fails_open && is_any(call, res::threw, res::unavailable)) {
      found.blame(fmt::format("{}'s {} of {} failed, and not because of its loader", call.node, call.action,
                              model::quoted(call.key)),
                  {&call});
    }
    if (is(call, res::overloaded) && detail::bypassed(call) && !was_at_its_cap(run, terms, loads, call)) {
      found.blame(fmt::format("{} shed a read of {} in an outage, with room for more loads", call.node,
                              model::quoted(call.key)),
                  {&call});
    }
    const duration allowed = terms.store_budget + detail::drift_over(terms.store_budget);
    if (call.end.time - call.start.time <= allowed) continue;
    auto otherwise_busy = detail::stretches_of(run, effect::freezes, call.node);
    for (const operation* load : loads) {
      if (is(call, act::get) && load->node == call.node) otherwise_busy.emplace_back(load->start.time, load->end.time);
    }
    if (const duration waited = detail::uncovered(call.start.time, call.end.time, otherwise_busy); waited > allowed) {
      found.blame(fmt::format("{}'s {} of {} waited {} with no load running, against a budget of {}", call.node,
                              call.action, model::quoted(call.key), seconds(waited), seconds(terms.store_budget)),
                  {&call});
    }
  }
  return found.result();
}

verdict freshness(const history& run, const cache_terms& terms) {
  const detail::cache_history cache{run, terms};
  detail::findings found{run};
  for (const operation& read : run.operations) {
    const operation* source = detail::is_read(read) && read.how == outcome::ok ? detail::source_of(run, read) : nullptr;
    if (source == nullptr) continue;
    found.next();
    // A read that cannot see the store may share a load that is running on its node, unless that node has written.
    const bool is_local = detail::bypassed(read) && source->node == read.node;
    const bool was_kept = is_local && is(read, res::hit);
    const bool shares = is_local && (was_kept || read.start < source->end);
    const duration age = cache.looked_until(read).time - source->start.time;
    if (was_kept && age > terms.outage_lifetime + detail::drift_over(terms.outage_lifetime)) {
      found.blame(fmt::format("{} read a value of {} that it had kept for {}, against an outage_lifetime of {}",
                              read.node, model::quoted(read.key), seconds(age), seconds(terms.outage_lifetime)),
                  {source, &read});
    }
    for (const operation& write : run.operations) {
      if (read.start < write.start) break;
      if (!detail::is_write(write) || read.start < write.end || !outdates(write, *source)) continue;
      const bool own = terms.traced && write.node == read.node && cache.same_life(read.node, write.start, read.start);
      // A value whose own write is in doubt can land after one that was.
      const bool binds = write.how == outcome::ok || (own && (is(*source, act::load) || source->how == outcome::ok));
      if (!binds || (shares && !own)) continue;
      found.blame(fmt::format("{} read at {} a value of {} that {} had outdated by {}", read.node,
                              seconds(read.end.time), model::quoted(read.key), write.node, seconds(write.end.time)),
                  {source, &write, &read},
                  detail::excuse_of(detail::fault_in(run, effect::rolls_back, write.start.time, read.end.time)));
    }
    check_lifetime(cache, read, *source, found);
  }
  return found.result();
}

verdict truthful_reads(const history& run) {
  const detail::selection loads = detail::select(run, act::load);
  detail::findings found{run};
  for (const operation& read : run.operations) {
    if (!detail::is_read(read)) continue;
    found.next();
    const auto shared_one = [&](const auto& fits) {
      return std::ranges::any_of(loads, [&](const operation* load) {
        return load->node == read.node && load->key == read.key && load->start < read.end && fits(*load) &&
               (load->end.time >= read.start.time ||
                detail::node_time{run, read.node}.at_once(load->end.time, read.start.time));
      });
    };
    const char* lie = nullptr;
    const disturbance* cause = nullptr;
    if (read.how == outcome::ok && detail::source_of(run, read) == nullptr)
      lie = "a value that was never written to it";
    if (is(read, res::load_failed) && !shared_one([](const operation& load) { return load.how == outcome::failed; })) {
      lie = "the failure of a load that it had not shared";
    }
    if (is(read, res::timed_out) && !shared_one(detail::cut_short)) {
      lie = "a timeout, though no load had run out of time";
      // The load's own time runs on while its node is frozen, from before this read began.
      duration since = read.start.time;
      for (const operation& other : run.operations) {
        if (is(other, act::get) && other.node == read.node && other.key == read.key)
          since = std::min(since, other.start.time);
      }
      cause = detail::fault_in(run, effect::freezes, since, read.end.time, read.node);
    }
    if (lie == nullptr) continue;
    found.blame(fmt::format("{} read {} and got {}", read.node, model::quoted(read.key), lie), {&read},
                detail::excuse_of(cause));
  }
  return found.result();
}

}  // namespace fencepost::model
