#pragma once

#include <fencepost/model/history.hpp>
#include <fencepost/sim/random.hpp>

#include "contention/policy.hpp"

namespace fencepost::bench {

/// What contenders do, and the record of it, on any clock and one thread.
class race {
 public:
  /// `commands` counts what the store has been sent.
  race(const contention_options& options, std::function<duration()> now, std::function<std::uint64_t()> commands);

  /// One client, until `stop` and the end of its last wait.
  awaitable<void> contend(lock_policy& policy, std::size_t client);

  /// Figures count from here.
  void start_measuring();

  /// Ends the measuring, and judges the history.
  figures stop();

  [[nodiscard]] std::size_t grants() const { return grants_; }
  [[nodiscard]] static std::string name_of(std::size_t number) { return "contended-" + std::to_string(number); }

 private:
  awaitable<void> take_turn(lock_policy& policy, std::size_t client, std::size_t name);
  void require_safety() const;

  const contention_options* options_;
  std::function<duration()> now_;
  std::function<std::uint64_t()> commands_;
  sim::random rng_{1};
  bool stopped_ = false;
  model::history history_;
  std::vector<std::size_t> owners_;
  std::size_t grants_ = 0;

  duration began_{};
  std::uint64_t commands_before_ = 0;
  std::vector<duration> waits_;
  std::vector<double> shares_;
  double handoffs_ = 0;
  double timeouts_ = 0;
};

}  // namespace fencepost::bench
