#pragma once

#include <array>
#include <cstdint>
#include <fencepost/breaker.hpp>
#include <vector>

namespace fencepost::detail {

/// A breaker's decisions, with no clock, lock or I/O. The epoch changes with the state and with each probe.
class breaker_machine {
 public:
  using instant = std::chrono::steady_clock::time_point;

  struct admission {
    bool admitted = false;
    std::uint64_t epoch = 0;
    duration retry_after{};
  };

  /// Throws `std::invalid_argument` for a bad option.
  explicit breaker_machine(const breaker_options& options);
  breaker_machine(const breaker_machine&) = delete;
  breaker_machine& operator=(const breaker_machine&) = delete;
  virtual ~breaker_machine() = default;

  admission admit(instant now);
  virtual void report(std::uint64_t epoch, call_outcome outcome, instant now);
  void isolate() { enter(breaker_state::isolated); }
  void reset() { enter(breaker_state::closed); }

  /// Makes the transitions that time alone brings.
  void advance(instant now);

  /// What an exception means, given whether the caller had been cancelled.
  [[nodiscard]] virtual call_outcome judge_exception(bool cancelled) const {
    return cancelled ? call_outcome::neutral : call_outcome::failure;
  }

  [[nodiscard]] breaker_state state() const { return state_; }
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }

  /// Whether a success would change nothing.
  [[nodiscard]] bool success_changes_nothing() const {
    return state_ == breaker_state::closed && !ratio_ && failures_ == 0;
  }

  /// The states entered since the last call.
  std::vector<breaker_state> take_transitions() { return std::exchange(transitions_, {}); }

 private:
  struct bucket {
    std::int64_t number = -1;
    std::uint64_t calls = 0;
    std::uint64_t failures = 0;
  };

  void enter(breaker_state next);
  void open(instant since);
  bool trips(bool failed, instant now);

  std::uint32_t threshold_;
  std::optional<failure_ratio> ratio_;
  duration break_length_;
  duration probe_timeout_;

  breaker_state state_ = breaker_state::closed;
  std::uint64_t epoch_ = 0;
  std::uint32_t failures_ = 0;
  std::array<bucket, 10> buckets_{};
  bool probing_ = false;
  instant until_;  ///< The end of the break, or of the probe's time.
  std::vector<breaker_state> transitions_;
};

}  // namespace fencepost::detail
