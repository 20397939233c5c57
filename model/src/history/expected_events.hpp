#pragma once

#include <map>

#include "history/query.hpp"

namespace fencepost::model::detail {

/// The events that an observer must have heard, and those that it may have, where the history cannot tell.
class expected_events {
 public:
  /// Events of other kinds are left to other checkers.
  expected_events(const history& run, std::vector<result_name> kinds) : run_{&run}, kinds_{std::move(kinds)} {}

  /// `count` is the event's own.
  void add(std::string_view node, result_name kind, std::string_view subject, bool surely, std::int64_t count = 1) {
    range& expected = by_name_[{node, kind.text, subject}];
    expected.least += surely ? count : 0;
    expected.most += count;
  }

  [[nodiscard]] verdict compare();

 private:
  struct range {
    std::int64_t least = 0;
    std::int64_t most = 0;
    std::int64_t total = 0;
    selection heard;
  };

  const history* run_;
  std::vector<result_name> kinds_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, range> by_name_;
};

}  // namespace fencepost::model::detail
