// One request's effect on one record, with no I/O. Redis has the same rules in Lua.
#pragma once

#include <fencepost/store/record_store.hpp>

namespace fencepost::detail {

/// What the rules need to know of a record that has not expired.
struct record_state {
  revision written{};
  bool has_value = false;
  duration time_left = forever;
};

struct read_effect {
  bool claims = false;  ///< An empty record, with the query's revision and lifetime, takes the place of any other.
  std::optional<duration> time_left{};  ///< Otherwise, what the record is given afresh, if anything.
};

enum class write_effect : std::uint8_t {
  refused,
  made,
  made_before,  ///< An earlier attempt landed, though its answer was lost.
};

read_effect effect_of(const record_query& query, const std::optional<record_state>& found);
write_effect effect_of(const record_write& change, const std::optional<record_state>& found);

}  // namespace fencepost::detail
