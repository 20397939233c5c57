#pragma once

#include <fencepost/model/history.hpp>

namespace fencepost::model::detail {

using selection = std::vector<const operation*>;

inline operation_id id_of(const history& run, const operation* what) {
  return static_cast<operation_id>(what - run.operations.data());
}

/// One checker's account of a history: how many operations it looked at, how many of those it excused, and the first
/// violation that has no excuse, or else the first of all.
class findings {
 public:
  explicit findings(const history& run) : run_{&run} {}

  /// Turns to the next operation, or to that many.
  void next(std::uint64_t operations = 1) {
    counts_.judged += operations;
    excused_this_one_ = false;
  }

  /// Of the present operation. A null among `involved` is passed over.
  void blame(std::string message, const selection& involved, std::string excuse = {});

  /// Whether nothing that follows could change the verdict.
  [[nodiscard]] bool settled() const { return first_ && first_->excuse.empty(); }

  [[nodiscard]] verdict result() const {
    verdict made{first_};
    made.counts = counts_;
    return made;
  }

 private:
  const history* run_;
  std::optional<finding> first_;
  check_counts counts_;
  bool excused_this_one_ = true;
};

}  // namespace fencepost::model::detail
