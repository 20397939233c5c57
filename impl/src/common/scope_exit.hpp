#pragma once

#include <utility>

namespace fencepost::detail {

/// Calls `action` as its scope ends, however that happens. `action` must not throw.
template <class Action>
class scope_exit {
 public:
  explicit scope_exit(Action action) : action_{std::move(action)} {}
  scope_exit(const scope_exit&) = delete;
  scope_exit& operator=(const scope_exit&) = delete;
  ~scope_exit() { run_now(); }

  /// Calls it early, and so not at the end.
  void run_now() {
    if (std::exchange(due_, false)) action_();
  }

 private:
  Action action_;
  bool due_ = true;
};

}  // namespace fencepost::detail
