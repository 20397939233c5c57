#include "stores/rules/record_rules.hpp"

namespace fencepost::detail {

read_effect effect_of(const record_query& query, const std::optional<record_state>& found) {
  if (query.mode == read_mode::reset || (query.mode == read_mode::claim && !found)) return {.claims = true};
  if (!found) return {};
  if (found->has_value && query.keep_for != duration::zero()) return {.time_left = query.keep_for};
  // A claim is renewed only when it is half spent, since on most stores that costs a write.
  const bool fading = !found->has_value && query.mode == read_mode::claim && found->time_left < query.lifetime / 2;
  return fading ? read_effect{.time_left = query.lifetime} : read_effect{};
}

write_effect effect_of(const record_write& change, const std::optional<record_state>& found) {
  if (!found) return write_effect::refused;
  if (found->written == change.expected) return write_effect::made;
  return found->written == change.fresh ? write_effect::made_before : write_effect::refused;
}

}  // namespace fencepost::detail
