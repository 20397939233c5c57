// GCC 12 copies a temporary lambda bit by bit if it stands in a `co_await` expression, and so destroys what it owns
// twice. No parameter type prevents that, but an overload can tell the case, and warn.
#pragma once

#include <functional>
#include <type_traits>

namespace fencepost::detail {

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 13
inline constexpr bool miscompiles_temporaries = true;
#else
inline constexpr bool miscompiles_temporaries = false;
#endif

/// A lambda that owns something, as `Function&&` deduces a temporary. Unlike other callables, it cannot be assigned to.
template <class Function>
concept risky_temporary = miscompiles_temporaries && std::is_class_v<Function> && !std::is_const_v<Function> &&
                          !std::is_trivially_destructible_v<Function> && !std::is_move_assignable_v<Function> &&
                          !std::is_bind_expression_v<Function>;

}  // namespace fencepost::detail

#define FENCEPOST_WARN_OF_TEMPORARY                                                                                 \
  [[deprecated(                                                                                                     \
      "in a co_await, GCC 12 miscompiles a temporary lambda that owns something. Write `auto work = [...] {...};` " \
      "first, and pass `work`")]]
