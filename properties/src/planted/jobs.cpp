#include <fencepost/properties/parts.hpp>

#include "planted/planted.hpp"
#include "planted/records.hpp"
#include "primitives/core_access.hpp"
#include "primitives/gate/core.hpp"
#include "primitives/task/core.hpp"

namespace fencepost::properties::internal {
namespace {

using detail::gate_core;
using detail::stored_task;
using detail::task_core;

struct immortal_claim final : gate_core {
  immortal_claim(const store& where, const gate_definition& defined, const gate_options& chosen)
      : gate_core{where, defined, one_lifetime(chosen)} {}

  static gate_options one_lifetime(gate_options chosen) {
    chosen.lease = chosen.marker_lifetime;
    return chosen;
  }
};

struct no_second_check final : gate_core {
  using gate_core::gate_core;
  [[nodiscard]] bool done_meanwhile(const record& /*found*/) const override { return false; }
};

struct marker_over_invalidation final : gate_core {
  marker_over_invalidation(const store& where, const gate_definition& defined, const gate_options& chosen)
      : gate_core{
            {where.executor, where.locks, std::make_shared<overwriting_records>(where.records)}, defined, chosen} {}
};

struct constant_marker final : gate_core {
  constant_marker(const store& where, const gate_definition& defined, const gate_options& chosen)
      : gate_core{where, defined, chosen} {
    fingerprint = "done";
  }
};

struct stop_is_success final : task_core {
  using task_core::task_core;
  [[nodiscard]] task_status judge(const detail::work_end& end, bool /*leases_held*/) const override {
    return task_core::judge({.cancelled = end.cancelled, .thrown = end.thrown}, true);
  }
};

/// Keeps each run's state as it was when the run began.
struct remembering_records final : forwarding_records {
  using forwarding_records::forwarding_records;

  awaitable<store_result<bool>> write(const record_write& change, deadline by) override {
    if (const auto task = detail::decode_task(change.value); task && task->state.running) begun[task->fence] = *task;
    return forwarding_records::write(change, by);
  }

  std::map<fencing_token, stored_task> begun;
};

struct stale_task_state final : task_core {
  stale_task_state(const store& where, const task_options& options)
      : stale_task_state{where, options, std::make_shared<remembering_records>(where.records)} {}
  stale_task_state(const store& where, const task_options& options, const std::shared_ptr<remembering_records>& kept)
      : task_core{{where.executor, where.locks, kept}, options}, memory{kept} {}

  bool apply(stored_task& stored, const task_result& result) const override {
    if (stored.fence != result.token) stored = memory->begun[result.token];
    return task_core::apply(stored, result);
  }

  std::shared_ptr<remembering_records> memory;
};

template <class Core>
void plant_gate(parts& tested) {
  tested.make_gate = [](const auto&... arguments) {
    return detail::core_access::make<run_once_gate>(std::make_shared<Core>(arguments...));
  };
}

template <class Core>
void plant_tasks(parts& tested) {
  tested.make_tasks = [](const auto&... arguments) {
    return detail::core_access::make<task_runner>(std::make_shared<Core>(arguments...));
  };
}

}  // namespace

std::vector<planted_bug> job_bugs() {
  return {{"immortal-claim", "once", plant_gate<immortal_claim>},
          {"no-second-check", "once", plant_gate<no_second_check>},
          {"marker-over-invalidation", "once", plant_gate<marker_over_invalidation>},
          {"constant-marker", "once", plant_gate<constant_marker>},
          {"stop-is-success", "task", plant_tasks<stop_is_success>},
          {"stale-task-state", "task", plant_tasks<stale_task_state>}};
}

}  // namespace fencepost::properties::internal
