#include "cache/cache_history.hpp"

#include "store/attempts.hpp"

namespace fencepost::model::detail {

bool is_nested(const history& run, const operation& what) {
  const operation* read = is(what, act::load) ? operation_at(run, what.parent) : &what;
  return read != nullptr && read->parent.has_value();
}

const operation* source_of(const history& run, const operation& read) {
  const operation* source = operation_at(run, static_cast<operation_id>(field::source(read)));
  const bool fits = source != nullptr && source->key == read.key && source->start < read.end &&
                    (is(*source, act::set) || (is(*source, act::load) && source->how == outcome::ok));
  return fits ? source : nullptr;
}

bool aims_at(const operation& write, std::string_view key, std::int64_t tags) {
  if (!write.key.empty()) return write.key == key;
  return !key.starts_with(scope_prefix) && (tags & field::tags(write)) == field::tags(write);
}

std::string_view record_of(const store_call& call) {
  const std::string_view key = call.key;
  return key.substr(key.find(':', key.find(':') + 1) + 1);
}

moment cache_history::looked_until(const operation& read) const {
  const store_calls& made = family.calls(read);
  return made.empty() ? read.start : made.back()->end;
}

const store_call* cache_history::write_of(const operation& source) const {
  const store_call* last = nullptr;
  if (is(source, act::set)) {
    for (const store_call* each : family.calls(source)) last = each->verb == store_verb::write ? each : last;
    return last;
  }
  for (const store_call& each : run->store_calls) {
    if (each.verb == store_verb::write && each.token == static_cast<std::int64_t>(id_of(*run, &source)) &&
        !is_direct(*run, each))
      last = &each;
  }
  return last;
}

moment cache_history::made_up_for(const operation& write, bool at_the_earliest) const {
  const store_calls& own = family.calls(write);
  moment at_the_latest = never;
  moment by_a_set = never;  // One that began first can end last.
  for (const store_call& each : run->store_calls) {
    if (each.start.time < write.end.time || !each.answered() || each.node != write.node || is_direct(*run, each))
      continue;
    if (!at_the_earliest && first_attempt(*run, each).start < write.end) continue;
    const std::string_view record = record_of(each);
    const bool drops_all = each.verb == store_verb::erase && record == "tag:";
    if (drops_all && (at_the_earliest || !each.caller || swallowed(write, each.start)))
      return std::min(each.end, by_a_set);
    const bool same = own.empty() ? (write.key.empty() ? record.starts_with("tag:") : record.substr(4) == write.key)
                                  : each.key == own.front()->key;
    const operation* caller = operation_at(*run, each.caller);
    const bool replaces = caller != nullptr && is(*caller, act::set) && caller->how == outcome::ok &&
                          (at_the_earliest ? write.end.time <= caller->start.time : write.end < caller->start);
    // The history does not name the tag of a drop that never reached the store, so any of these may have been it.
    if (same && each.verb == store_verb::erase && own.empty() && write.key.empty() && !at_the_earliest) {
      at_the_latest = each.end;
    } else if (same && each.verb == store_verb::erase) {
      return std::min(each.end, by_a_set);
    }
    if (same && replaces) by_a_set = std::min(by_a_set, caller->end);
  }
  return by_a_set != never ? by_a_set : at_the_latest;
}

bool cache_history::swallowed(const operation& write, moment by) const {
  return std::ranges::any_of(run->operations, [&](const operation& each) {
    const bool owes_all = is_write(each) && each.how != outcome::ok && each.key.empty() && field::tags(each) == 0;
    return (owes_all || is(each, res::invalidation_overflow)) && each.node == write.node && write.end < each.end &&
           each.end < by;
  });
}

bool cache_history::in_debt(std::string_view node, moment from, moment to,
                            const std::function<bool(const operation&)>& covers) const {
  for (const operation* event : events) {
    if (!is(*event, res::invalidation_overflow) || event->node != node || to < event->start) continue;
    const auto clears_all = [&](const store_call& each) {
      return each.verb == store_verb::erase && each.answered() && event->start < first_attempt(*run, each).start &&
             each.end < from && each.node == node && record_of(each) == "tag:";
    };
    if (same_life(node, event->start, to) && std::ranges::none_of(run->store_calls, clears_all)) return true;
  }
  // A debt for the whole cache swallows those that come while it stands, and is owed anew for each.
  moment everything_until{};
  for (const operation& write : run->operations) {
    if (!is_write(write) || write.how == outcome::ok || write.node != node || to < write.end) continue;
    if (!same_life(node, write.start, to)) continue;
    const bool whole = write.key.empty() && field::tags(write) == 0;
    if (whole || write.end < everything_until) {
      everything_until = never;
      for (const store_call& each : run->store_calls) {
        if (each.verb != store_verb::erase || !each.answered() || each.start < write.end || each.node != node) continue;
        if (record_of(each) == "tag:" && write.end < first_attempt(*run, each).start)
          everything_until = std::min(everything_until, each.end);
      }
    } else if (covers(write) && from < made_up_for(write, false)) {
      return true;
    }
  }
  return from < everything_until;
}

bool cache_history::circuit_open(std::string_view node, moment from, moment to) const {
  bool open = false;
  for (const operation* event : events) {
    if (event->node != node || to < event->start || !same_life(node, event->start, to)) continue;
    if (is(*event, res::breaker_opened)) open = true;
    if (is(*event, res::breaker_closed) && event->start < from) open = false;
  }
  return open;
}

bool cache_history::same_life(std::string_view node, moment from, moment to) const {
  return std::ranges::none_of(
      starts_, [&](const operation* each) { return from < each->start && each->start < to && each->node == node; });
}

}  // namespace fencepost::model::detail
