#pragma once

#include <map>

#include "history/query.hpp"

namespace fencepost::model::detail {

/// One `acquire`, with all that followed from it.
struct holding {
  const operation* acquire = nullptr;
  const operation* last_look = nullptr;  ///< What set `deadline`.
  const operation* signal = nullptr;
  const operation* release = nullptr;    ///< The first to begin.
  const operation* confirmed = nullptr;  ///< The first release that the store confirmed.
  const operation* work = nullptr;
  const operation* stop = nullptr;  ///< When that work was told to.

  duration deadline{};             ///< The latest that the holder was promised.
  duration given_up = never.time;  ///< When it released or was killed.
  duration last_activity{};

  [[nodiscard]] bool granted() const { return is(*acquire, res::acquired); }

  [[nodiscard]] duration valid_until() const {
    return std::min({deadline, given_up, signal != nullptr ? signal->start.time : never.time});
  }
};

/// For each name, in the order in which the calls returned.
std::map<std::string_view, std::vector<holding>> holdings_of(const history& run);

/// Why the store might have stopped honouring this grant in this stretch, or nothing.
std::string revocation_in(const history& run, const operation& grant, duration from, duration to, unsigned effects);

}  // namespace fencepost::model::detail
