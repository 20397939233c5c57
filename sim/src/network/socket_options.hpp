#pragma once

#include <sys/socket.h>

#include <fencepost/sim/time.hpp>
#include <map>

namespace fencepost::sim::detail {

/// What `setsockopt` has set. An accepted socket starts with its listener's.
struct socket_options {
  /// The options that are a number, by level and name. Each has Linux's default until it is set.
  [[nodiscard]] int number(int level, int name) const;
  [[nodiscard]] bool is_on(int level, int name) const { return !numbers.empty() && number(level, name) != 0; }

  std::map<std::pair<int, int>, int> numbers;
  linger lingering{};
  duration receive_timeout{};  ///< Zero for none.
  duration send_timeout{};
  bool reuse_address = false;  ///< Apart, since every listener sets it.
};

}  // namespace fencepost::sim::detail
