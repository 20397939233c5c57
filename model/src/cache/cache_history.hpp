#pragma once

#include <fencepost/model/cache.hpp>
#include <functional>

#include "history/query.hpp"

namespace fencepost::model::detail {

inline bool is_read(const operation& what) { return is_any(what, act::get, act::peek); }
inline bool is_write(const operation& what) { return is_any(what, act::set, act::invalidate); }
inline bool is_scoped(const operation& what) { return what.key.starts_with(scope_prefix); }
inline bool bypassed(const operation& read) { return read.result.ends_with(bypassed_suffix); }

/// Whether it is a read that a loader made, or the load of one.
bool is_nested(const history& run, const operation& what);

/// The `load` or `set` whose value a read gave, or null if there was none.
const operation* source_of(const history& run, const operation& read);

/// Whether a write or an invalidation is aimed at entries of this key with these tags.
bool aims_at(const operation& write, std::string_view key, std::int64_t tags);

/// The record that a store call names, as `key:tea`, or `tag:` for the whole cache.
std::string_view record_of(const store_call& call);

/// What the checkers of a traced cache ask of its history.
class cache_history {
 public:
  cache_history(const history& all, const cache_terms& chosen) : run{&all}, terms{&chosen} {}

  /// When a read had done with the store, and turned to the loads.
  [[nodiscard]] moment looked_until(const operation& read) const;

  /// The write, or its last attempt, that was to store this value. Null if there was none.
  [[nodiscard]] const store_call* write_of(const operation& source) const;

  /// When the node saw the store confirm the removal that an unacknowledged write left it owing. A caller's own
  /// `drop_all`, or the retry of an older removal, also does what was owed. The node need not notice that, so those
  /// count only `at_the_earliest`.
  [[nodiscard]] moment made_up_for(const operation& write, bool at_the_earliest = true) const;

  /// Whether the node had such a debt at some time in the stretch. Only a debt that `covers` counts, unless it has so
  /// many that it distrusts everything.
  [[nodiscard]] bool in_debt(std::string_view node, moment from, moment to,
                             const std::function<bool(const operation&)>& covers) const;

  /// Whether the node's circuit was anything but closed at some time in the stretch.
  [[nodiscard]] bool circuit_open(std::string_view node, moment from, moment to) const;

  /// Whether the node was not killed between the two.
  [[nodiscard]] bool same_life(std::string_view node, moment from, moment to) const;

  const history* run;
  const cache_terms* terms;
  descendants family{*run};
  selection loads = select(*run, act::load);
  selection events = select(*run, act::event);

 private:
  /// Whether the write's debt had by then become part of a later one for the whole cache.
  [[nodiscard]] bool swallowed(const operation& write, moment by) const;

  selection starts_ = select(*run, act::open_store);
};

}  // namespace fencepost::model::detail
