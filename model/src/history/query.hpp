// What every checker asks of a history.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <fencepost/model/vocabulary.hpp>
#include <string_view>
#include <utility>

#include "history/faults.hpp"
#include "history/findings.hpp"

namespace fencepost::model::detail {

selection select(const history& run, action_name action);

/// Null unless the id is in range.
const operation* operation_at(const history& run, std::optional<operation_id> id);

inline bool cut_short(const operation& what) { return what.end == never || is_any(what, res::cancelled, res::killed); }

using store_calls = std::vector<const store_call*>;

/// For each operation, its children and the store calls that it made.
class descendants {
 public:
  explicit descendants(const history& run);

  [[nodiscard]] const selection& children(const operation& parent) const { return children_[id_of(*run_, &parent)]; }
  [[nodiscard]] const store_calls& calls(const operation& caller) const { return calls_[id_of(*run_, &caller)]; }

  /// The first of this action, or null.
  [[nodiscard]] const operation* child(const operation& parent, action_name action) const;

  /// When whoever waited for the call was cancelled or killed, or `never`.
  [[nodiscard]] duration abandoned_at(const store_call& call) const;

  [[nodiscard]] bool any_call_failed(const operation& caller) const {
    return std::ranges::any_of(calls(caller), &store_call::failed);
  }

 private:
  const history* run_;
  std::vector<selection> children_;
  std::vector<store_calls> calls_;
};

/// Whether it came from a drill or a stamp, which call the store with no primitive between.
bool is_direct(const history& run, const store_call& call);

/// `first`, doubled `times` times, up to `most`.
constexpr duration backed_off(duration first, duration most, std::size_t times) {
  for (; times > 0 && first < most; --times) first *= 2;
  return std::min(first, most);
}

}  // namespace fencepost::model::detail
