#pragma once

#include <utility>

namespace fencepost::detail {

/// Builds a primitive around a given core. That is how a bug is planted, and users have no way to it.
struct core_access {
  template <class Primitive, class... Arguments>
  static Primitive make(Arguments&&... arguments) {
    return Primitive{std::forward<Arguments>(arguments)...};
  }
};

}  // namespace fencepost::detail
