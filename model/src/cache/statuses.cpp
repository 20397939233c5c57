#include "cache/cache_history.hpp"

namespace fencepost::model {
namespace {

class status_checker {
 public:
  status_checker(const history& run, const cache_terms& terms) : found{run}, cache_{run, terms} {}

  void check(const operation& call) {
    const bool read = detail::is_read(call);
    if (!(read || detail::is_write(call) || is(call, act::health)) || detail::is_scoped(call)) return;
    found.next();
    if (detail::is_write(call)) check_debt(call);
    if (detail::cut_short(call)) return;
    if (read) {
      check_read(call);
    } else {
      check_acknowledgement(call);
    }
  }

  /// Each removal in the background pays a debt, and none is tried once the debt is paid.
  void check_removals() {
    for (const store_call& each : cache_.run->store_calls) {
      if (each.verb != store_verb::erase || each.caller || each.allowed != cache_.terms->store_budget) continue;
      found.next();
      const moment just_before{each.start.time, each.start.order - 1};
      if (cache_.in_debt(each.node, just_before, each.start, [](const operation& /*write*/) { return true; })) continue;
      found.blame(describe(each) + " made up for no unacknowledged write", {});
    }
  }

  detail::findings found;

 private:
  void blame(const operation& told, const std::string& truth) {
    found.blame(fmt::format("{} had {}, but {}", told.node, describe(told), truth), {&told});
  }

  [[nodiscard]] bool last_call_failed(const operation& call) const {
    const detail::store_calls& made = cache_.family.calls(call);
    return !made.empty() && made.back()->failed();
  }

  /// Whether the store failed the call, or could not be asked in its time.
  [[nodiscard]] bool store_failed(const operation& call) const {
    const moment looked = cache_.looked_until(call);
    return last_call_failed(call) || cache_.circuit_open(call.node, call.start, looked) ||
           !detail::too_soon(call.start.time, looked.time, cache_.terms->store_budget);
  }

  void check_read(const operation& read) {
    if (is(read, res::load_failed)) {
      if (!cache_.terms->fails_open && last_call_failed(read)) blame(read, "it loaded, and fail_open is off");
      return;
    }
    const detail::store_calls& made = cache_.family.calls(read);
    const auto covers = [&](const operation& write) { return write.key.empty() || write.key == read.key; };
    if (detail::bypassed(read)) {
      const bool in_debt = cache_.in_debt(read.node, read.start, cache_.looked_until(read), covers);
      if (!store_failed(read) && !in_debt) blame(read, "nothing kept it from the store");
      const bool may_be_kept = is(read, res::hit) && cache_.terms->outage_lifetime != duration::zero();
      if (is_any(read, res::hit, res::stale, res::not_yet) && !may_be_kept) blame(read, "that needs the store");
      if (!cache_.terms->fails_open && !is(read, res::unavailable) && (last_call_failed(read) || !in_debt)) {
        blame(read, "the store had failed, and fail_open is off");
      }
    } else if (made.empty() || !made.back()->answered()) {
      blame(read, "it had not seen the store");
    }
    if (is(read, res::unavailable) && !store_failed(read)) blame(read, "the store had not failed");
    if (!made.empty() && made.front()->verb != (is(read, act::peek) ? store_verb::peek : store_verb::claim)) {
      blame(read, "it began with " + describe(*made.front()));
    }
    const bool waits = cache_.terms->waits_for_load || detail::bypassed(read);
    if (is(read, act::peek)
            ? !is_any(read, res::hit, res::stale, res::miss, res::unavailable)
            : is(read, res::miss) || (waits ? is(read, res::not_yet) : is_any(read, res::loaded, res::timed_out))) {
      blame(read, "with these options it cannot");
    }
    if (cache_.family.child(read, act::load) != nullptr && is_any(read, res::hit, res::unavailable, res::overloaded)) {
      blame(read, "it started a load");
    }
  }

  void check_acknowledgement(const operation& call) {
    const detail::store_calls& made = cache_.family.calls(call);
    if (call.how == outcome::ok) {
      const auto last = is(call, act::health) ? store_verb::peek
                        : is(call, act::set)  ? store_verb::write
                                              : store_verb::erase;
      const bool stopped_early = is(call, act::set) && !made.empty() && made.back()->verb == store_verb::reset;
      if (made.empty() || !made.back()->answered() || (made.back()->verb != last && !stopped_early))
        blame(call, "the store had not said so");
      if (is(call, act::set) && !made.empty() && made.back()->reply == store_reply::no && !overtaken(call)) {
        blame(call, "its value was not stored, and no other had taken its place");
      }
      return;
    }
    if (!store_failed(call)) blame(call, "the store had not failed");
    if (!is(call, act::health) && is(call, res::threw) == cache_.terms->fails_open)
      blame(call, "fail_open says otherwise");
    // Writers that keep undoing each other's claims spend their time with no help from the store.
    const auto lost_a_race = [](const store_call* each) {
      return each->verb == store_verb::write && each->reply == store_reply::no;
    };
    if (std::ranges::count_if(made, lost_a_race) > 2) blame(call, "only other writers had kept it from the store");
  }

  [[nodiscard]] bool overtaken(const operation& set) const {
    const store_call& write = *cache_.family.calls(set).back();
    // A store that has to read first also gives way to the claim of a load.
    const bool yields = write.verb == store_verb::reset && cache_.run->store.optimistic;
    const store_verb first_rival = yields ? store_verb::claim : store_verb::reset;
    return cache_.terms->evicts ||
           detail::fault_in(*cache_.run, detail::store_misbehaves, set.start.time, set.end.time) != nullptr ||
           std::ranges::any_of(cache_.run->store_calls, [&](const store_call& each) {
             return each.key == write.key && each.caller != write.caller && each.verb >= first_rival &&
                    each.start < set.end && detail::lands_by(*cache_.run, each) >= set.start.time;
           });
  }

  // The audit at rest comes long after the last fault.
  void check_debt(const operation& write) {
    if (write.how == outcome::ok || is(write, res::killed) || write.end == never) return;
    const auto audited = [&](const operation& each) {
      return is(each, act::audit) && each.node == write.node && cache_.same_life(write.node, write.start, each.start);
    };
    if (std::ranges::any_of(cache_.run->operations, audited) && cache_.made_up_for(write) == never) {
      blame(write, "the entries that it was to change were never removed");
    }
  }

  detail::cache_history cache_;
};

}  // namespace

verdict truthful_statuses(const history& run, const cache_terms& terms) {
  status_checker checker{run, terms};
  for (const operation& each : run.operations) checker.check(each);
  checker.check_removals();
  return checker.found.result();
}

}  // namespace fencepost::model
