#include "history/query.hpp"

namespace fencepost::model::detail {

selection select(const history& run, action_name action) {
  selection chosen;
  for (const operation& each : run.operations) {
    if (is(each, action)) chosen.push_back(&each);
  }
  return chosen;
}

const operation* operation_at(const history& run, std::optional<operation_id> id) {
  return id && *id < run.operations.size() ? &run.operations[*id] : nullptr;
}

descendants::descendants(const history& run)
    : run_{&run}, children_(run.operations.size()), calls_(run.operations.size()) {
  for (const operation& each : run.operations) {
    if (operation_at(run, each.parent) != nullptr) children_[*each.parent].push_back(&each);
  }
  for (const store_call& each : run.store_calls) {
    if (operation_at(run, each.caller) != nullptr) calls_[*each.caller].push_back(&each);
  }
}

const operation* descendants::child(const operation& parent, action_name action) const {
  for (const operation* each : children(parent)) {
    if (is(*each, action)) return each;
  }
  return nullptr;
}

duration descendants::abandoned_at(const store_call& call) const {
  const operation* caller = operation_at(*run_, call.caller);
  if (caller == nullptr || call.background) return never.time;
  // The `acquire` of a `with_lock` ends at the grant, and the call goes on.
  if (const operation* whole = child(*caller, act::with_lock)) caller = whole;
  return cut_short(*caller) ? caller->end.time : never.time;
}

bool is_direct(const history& run, const store_call& call) {
  const operation* caller = operation_at(run, call.caller);
  return caller != nullptr && is_any(*caller, act::drill, act::stamp);
}

}  // namespace fencepost::model::detail
