#pragma once

#include <fencepost/store/lock_store.hpp>
#include <map>
#include <set>

namespace fencepost::detail {

/// A throttle's grants, and its rule, with no I/O. Redis has the same rule in Lua.
class grant_log {
 public:
  struct answer {
    duration wait{};  ///< Zero for a grant, and else the time until there can be one.
    bool is_new = false;
  };

  /// Each owner, by the time of its grant on the store's clock.
  [[nodiscard]] const std::multimap<duration, std::string>& grants() const { return by_time_; }

  void add(duration granted, const std::string& owner);

  /// A grant counts for the request's period, and for the `margin` by which the store's clock may overstate that.
  answer ask(const throttle_request& request, duration now, duration margin);

 private:
  std::multimap<duration, std::string> by_time_;
  std::set<std::string> owners_;
};

}  // namespace fencepost::detail
