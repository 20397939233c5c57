#pragma once

#include <fencepost/model.hpp>
#include <test_framework.hpp>

using namespace fencepost::model;
using namespace std::chrono_literals;

/// A history, written line by line.
struct story : history {
  /// `what` went well, unless it says that it failed.
  operation_id add(duration from, duration to, operation what) {
    what.start = at(from);
    what.end = at(to);
    if (what.how == outcome::unknown) what.how = outcome::ok;
    operations.push_back(std::move(what));
    return operations.size() - 1;
  }
  operation_id add(duration time, operation what) { return add(time, time, std::move(what)); }

  /// Of node `a`, unless it names another. Its deadline is a second away unless it says otherwise.
  store_call& call(duration from, duration to, store_call what) {
    what.start = at(from);
    what.end = at(to);
    if (what.node.empty()) what.node = "a";
    if (what.allowed == duration::zero()) what.allowed = 1s;
    what.deadline = from + what.allowed;
    return store_calls.emplace_back(std::move(what));
  }

  void event(duration time, const std::string& kind, const std::string& subject, std::int64_t count = 1) {
    add(time, {.node = "a", .action = "event", .key = subject, .result = kind, .value = count});
  }

  /// Shows that the run went on for this long, so that what is missing by then is overdue.
  void lasts(duration time) { add(time, {.action = "audit"}); }

  void fault(unsigned effects, std::string node, duration from, duration to) {
    faults.push_back({.kind = "fault", .node = std::move(node), .start = from, .end = to, .effects = effects});
  }

 private:
  moment at(duration time) { return {time, ++ticks_, time}; }

  std::uint64_t ticks_ = 0;
};

inline std::string said(const verdict& found) {
  if (!found) return "held";
  return (found->excuse.empty() ? "broken: " : "excused: ") + found->message;
}

inline auto broken(const std::string& text) {
  // Catch2 3 would keep only a reference to a predicate that has a name.
  return Catch::Matchers::Predicate<std::string>(
      [text](const std::string& all) { return all.starts_with("broken") && all.find(text) != std::string::npos; },
      "is broken, and says " + text);
}
