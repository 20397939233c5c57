#include <set>

#include "cache/cache_history.hpp"

namespace fencepost::model {
namespace {

class entry_checker {
 public:
  entry_checker(const history& run, const cache_terms& terms) : found{run}, cache_{run, terms} {
    for (const operation& each : run.operations) {
      const store_call* write = is_any(each, act::load, act::set) ? cache_.write_of(each) : nullptr;
      if (write != nullptr && write->reply == store_reply::yes) stored_.emplace_back(&each, write);
    }
  }

  void check_load(const operation& load) {
    const operation* asker = detail::operation_at(*cache_.run, load.parent);
    if (load.how != outcome::ok || detail::is_scoped(load) || asker == nullptr) return;
    found.next();
    const bool saw_the_store = is_any(*asker, res::loaded, res::stale, res::not_yet) && !detail::bypassed(*asker);
    const store_call* write = cache_.write_of(load);
    if (write != nullptr && detail::bypassed(*asker))
      blame(load, "was written, though its caller had not seen the store");
    if (write != nullptr || !saw_the_store) return;
    // The write follows at once, or else when a freeze that fell between them has ended.
    const bool frozen =
        detail::fault_in(*cache_.run, effect::freezes, load.end.time, load.end.time, load.node) != nullptr;
    const moment by{frozen ? never.time : load.end.time + std::chrono::milliseconds{1}};
    const detail::node_time time{*cache_.run, load.node};
    const moment last_alive{std::min(by.time, time.life_ends(load.end.time))};
    if (time.overdue(load.end.time, {}, never.time) && !cache_.circuit_open(load.node, load.end, last_alive)) {
      blame(load, "was not written back");
    }
  }

  void check_read(const operation& read) {
    const detail::store_calls& made = cache_.family.calls(read);
    if (detail::cut_short(read) || detail::bypassed(read) || made.empty() || !made.back()->answered()) return;
    if (is(read, res::load_failed) && may_have_bypassed(read)) return;
    found.next();
    const moment looked = cache_.looked_until(read);
    for (const auto& [source, write] : stored_) {
      if (source->key != read.key || read.start < write->end) continue;
      const bool found_it = read.how == outcome::ok && detail::source_of(*cache_.run, read) == source;
      const duration since = is(*source, act::load) ? source->end.time : source->start.time;
      const duration fresh_for = std::max(cache_.terms->lifetime, cache_.terms->time_to_idle);
      const auto within = [&](duration life) {
        return fresh_for == duration::zero() ||
               detail::too_soon(last_use(*source, read, since), looked.time + std::chrono::milliseconds{1}, life);
      };
      const disturbance* cause =
          detail::fault_in(*cache_.run, detail::store_misbehaves, began(*source).time, looked.time);
      if (found_it && is(read, res::stale) && within(fresh_for))
        blame(read, "was called stale within its lifetime", cause);
      if (is_any(read, res::hit, res::stale) || cache_.terms->evicts || !within(fresh_for + cache_.terms->max_stale))
        continue;
      if (removed(*source, *write, looked) || forgotten_.contains(source)) continue;
      // The record of a tag lasts only as long as a load can take, and then an entry.
      cause = detail::either(
          cause, detail::fault_in(*cache_.run, effect::freezes, began(*source).time, write->end.time, source->node));
      if (cause != nullptr) forgotten_.insert(source);
      found.blame(fmt::format("{} did not find the value of {} that {} had stored at {}", read.node,
                              model::quoted(read.key), source->node, seconds(write->end.time)),
                  {source, &read}, detail::excuse_of(cause));
    }
  }

  detail::findings found;

 private:
  void blame(const operation& what, const std::string& complaint, const disturbance* cause = nullptr) {
    found.blame(
        fmt::format("the value of {}'s {} of {} {}", what.node, what.action, model::quoted(what.key), complaint),
        {&what}, detail::excuse_of(cause));
  }

  /// A `get` that throws does not say whether it did. A freeze can use up its budget between two reads.
  [[nodiscard]] bool may_have_bypassed(const operation& get) const {
    const duration looked = cache_.family.calls(get).back()->end.time;
    return cache_.in_debt(get.node, get.start, get.end, [](const operation&) { return true; }) ||
           detail::fault_in(*cache_.run, effect::freezes, get.start.time, looked, get.node) != nullptr;
  }

  /// When the claim that the value was written over may have been made.
  [[nodiscard]] moment began(const operation& source) const {
    return is(source, act::load) ? detail::operation_at(*cache_.run, source.parent)->start : source.start;
  }

  /// For a time to idle, the start of the last `get` that surely gave the entry more time.
  [[nodiscard]] duration last_use(const operation& source, const operation& read, duration written) const {
    if (cache_.terms->time_to_idle == duration::zero()) return written;
    for (const operation& each : cache_.run->operations) {
      if (read.start < each.start) break;
      if (!is(each, act::get) || !is(each, res::hit) || read.start < each.end) continue;
      // Where a read has to write to do that, it leaves it to any other that comes between.
      if (detail::source_of(*cache_.run, each) == &source && !(cache_.run->store.optimistic && met_another(each))) {
        written = std::max(written, each.start.time);
      }
    }
    return written;
  }

  [[nodiscard]] bool met_another(const operation& get) const {
    return std::ranges::any_of(cache_.run->store_calls, [&](const store_call& each) {
      return each.caller != detail::id_of(*cache_.run, &get) && each.start < get.end &&
             detail::lands_by(*cache_.run, each) >= get.start.time && detail::record_of(each).substr(4) == get.key;
    });
  }

  /// Whether any store call could have removed or replaced the entry, or dropped one of its tags.
  [[nodiscard]] bool removed(const operation& source, const store_call& write, moment by) const {
    return std::ranges::any_of(cache_.run->store_calls, [&](const store_call& each) {
      const bool removes =
          each.verb == store_verb::erase || each.verb == store_verb::reset || each.verb == store_verb::write;
      if (!removes || by < each.start || each.reply == store_reply::not_applied || &each == &write) return false;
      if (each.caller == detail::id_of(*cache_.run, &source) && each.answered()) return false;
      if (each.verb == store_verb::write && each.reply == store_reply::no) return false;
      const duration lands = detail::lands_by(*cache_.run, each);
      if (each.key == write.key) return lands >= write.start.time;
      const std::string_view record = detail::record_of(each);
      const operation* caller = detail::operation_at(*cache_.run, each.caller);
      const bool its_tag = caller == nullptr ? record == "tag:" || field::tags(source) != 0
                                             : detail::aims_at(*caller, source.key, field::tags(source));
      return record.starts_with("tag:") && its_tag && lands >= began(source).time;
    });
  }

  detail::cache_history cache_;
  std::vector<std::pair<const operation*, const store_call*>> stored_;
  std::set<const operation*> forgotten_;  ///< Values that a fault has been found to have lost.
};

}  // namespace

verdict keeps_entries(const history& run, const cache_terms& terms) {
  entry_checker checker{run, terms};
  for (const operation& each : run.operations) {
    if (is(each, act::load)) checker.check_load(each);
    if (detail::is_read(each)) checker.check_read(each);
  }
  return checker.found.result();
}

}  // namespace fencepost::model
