#include "history/faults.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fencepost::model::detail {
namespace {

/// When the first of the node's calls to have begun after `time` and been answered ended.
duration first_answer_after(const history& run, std::string_view node, duration time) {
  for (const store_call& each : run.store_calls) {
    if (each.start.time > time && each.answered() && each.verb != store_verb::wake && each.node == node) {
      return each.end.time;
    }
  }
  return never.time;
}

/// When the first of the node's changes to have begun after `time` and been made began.
duration first_write_after(const history& run, std::string_view node, duration time) {
  for (const store_call& each : run.store_calls) {
    const bool writes =
        each.verb == store_verb::renew || each.verb == store_verb::write || each.verb == store_verb::acquire;
    if (each.start.time > time && writes && each.reply == store_reply::yes && each.node == node) return each.start.time;
  }
  return never.time;
}

/// A connection that a fault broke goes on failing calls until one has timed out on it. A dead one is not even noticed
/// until it is used, however much later that is.
duration felt_until(const history& run, const disturbance& fault, std::string_view node) {
  duration noticed = fault.end;
  if ((fault.effects & effect::leaves_dead_link) != 0) {
    const auto failure = std::ranges::find_if(run.store_calls, [&](const store_call& each) {
      return each.start.time >= fault.end && each.failed() && each.node == node;
    });
    if (failure == run.store_calls.end()) return never.time;
    noticed = failure->end.time;
    // A deposed primary answers reads, and may refuse a write for other causes, so only a write that is made shows that
    // it has been left.
    if ((fault.effects & effect::rolls_back) != 0) noticed = std::max(noticed, first_write_after(run, node, fault.end));
  }
  const duration longest = (2 * run.store.command_timeout) + run.store.connect_time;
  return std::min(noticed + longest, first_answer_after(run, node, noticed));
}

}  // namespace

const disturbance* fault_in(const history& run, unsigned effects, duration from, duration to, std::string_view node) {
  for (const disturbance& each : run.faults) {
    const bool there = node.empty() || each.node == node;
    if ((each.effects & effects) != 0 && there && each.start <= to && each.end >= from) return &each;
  }
  return nullptr;
}

bool on_path(const history& run, const disturbance& fault, std::string_view node) {
  if ((fault.effects & effect::freezes) != 0) return fault.node == node;
  if ((fault.effects & (effect::hinders | effect::one_message | effect::leaves_dead_link)) == 0) return false;
  if (run.store.node == node) return false;  // The store is in its memory.
  const auto is_store = [&](std::string_view name) {
    return run.store.node.empty() ? name != node : name == run.store.node;
  };
  if (fault.node == node) return fault.peer.empty() || is_store(fault.peer);
  return is_store(fault.node) && (fault.peer.empty() || fault.peer == node);
}

const disturbance* upset(const history& run, std::string_view node, duration from, duration to) {
  for (const disturbance& each : run.faults) {
    if (each.start > to || !on_path(run, each, node)) continue;
    if (each.end >= from || felt_until(run, each, node) >= from) return &each;
  }
  return nullptr;
}

const disturbance* upset_or_killed(const history& run, std::string_view node, duration from, duration to) {
  return either(fault_in(run, effect::kills, from, to, node), upset(run, node, from, to));
}

const disturbance* deafened(const history& run, std::string_view node, duration from, duration to) {
  if (const disturbance* fault = upset_or_killed(run, node, from, to)) return fault;
  // The connection for wake-ups fails apart from the other. A fault that silenced it goes unnoticed until someone
  // waits, and has been made good once the node has been woken again.
  const duration noticed_within = (2 * run.store.command_timeout) + run.store.connect_time;
  for (const disturbance& each : run.faults) {
    if (each.start > to || !on_path(run, each, node)) continue;
    if (each.end + noticed_within >= from) return &each;
    const auto shows_it_works = [&](const store_call& call) {
      return call.verb == store_verb::wake && call.retry_after == duration::zero() &&
             call.start.time > each.end + noticed_within && call.start.time < from && call.node == node;
    };
    if ((each.effects & effect::leaves_dead_link) != 0 && std::ranges::none_of(run.store_calls, shows_it_works))
      return &each;
  }
  return nullptr;
}

duration lands_by(const history& run, const store_call& call) {
  if (call.answered() || call.reply == store_reply::not_applied) return call.end.time;
  const duration in_flight = run.store.connect_time + run.store.call_time;
  duration latest = std::min(call.end.time, node_time{run, call.node}.life_ends(call.start.time)) + in_flight;
  // It can be held up for as long as one fault follows another. Nothing reaches a node that has no power.
  for (bool grew = true; std::exchange(grew, false);) {
    for (const disturbance& each : run.faults) {
      if (each.start > latest || each.end + in_flight <= latest || !on_path(run, each, call.node)) continue;
      latest = each.end + in_flight;
      grew = true;
    }
  }
  return latest;
}

duration store_clock_moved(const history& run, duration time) {
  duration moved{};
  for (const disturbance& each : run.faults) {
    if ((each.effects & effect::moves_store_clock) == 0 || each.start > time) continue;
    moved += (each.effects & effect::stops_timers) != 0 ? each.end - each.start : std::chrono::abs(each.amount);
  }
  return moved;
}

std::string excuse_of(const disturbance* fault) {
  return fault == nullptr ? std::string{}
                          : fmt::format("{} of {} at {}", fault->kind, fault->node, seconds(fault->start));
}

std::vector<stretch> stretches_of(const history& run, unsigned effects, std::string_view node) {
  std::vector<stretch> found;
  for (const disturbance& each : run.faults) {
    if ((each.effects & effects) != 0 && each.node == node) found.emplace_back(each.start, each.end);
  }
  return found;
}

duration uncovered(duration from, duration to, std::vector<stretch> covers) {
  std::ranges::sort(covers);
  duration bare{};
  for (const auto& [start, end] : covers) {
    if (start >= to) break;
    bare += std::max(start - from, duration::zero());
    from = std::max(from, end);
  }
  return bare + std::max(to - from, duration::zero());
}

node_time::node_time(const history& run, std::string_view node)
    : frozen_{stretches_of(run, effect::freezes, node)}, down_{stretches_of(run, effect::kills, node)} {
  if (!run.operations.empty()) {
    const operation& last = run.operations.back();
    end_of_run_ = last.end == never ? last.start.time : last.end.time;
  }
  if (!run.store_calls.empty()) end_of_run_ = std::max(end_of_run_, run.store_calls.back().start.time);
}

duration node_time::awake(duration from, duration to) const { return uncovered(from, to, frozen_); }

duration node_time::life_ends(duration time) const {
  duration ends = std::max(end_of_run_, time);
  for (const stretch& each : down_) {
    if (each.first >= time) ends = std::min(ends, each.first);
  }
  return ends;
}

}  // namespace fencepost::model::detail
