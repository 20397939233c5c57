#include <fencepost/properties/parts.hpp>

#include "planted/decorators.hpp"
#include "planted/planted.hpp"
#include "primitives/core_access.hpp"
#include "primitives/gate/core.hpp"
#include "primitives/task/core.hpp"

namespace fencepost::properties::internal {
namespace {

using detail::gate_core;
using detail::task_core;

struct immortal_claim final : gate_core {
  immortal_claim(const store& where, const gate_definition& defined, const gate_options& chosen)
      : gate_core{where, defined, one_lifetime(chosen)} {}

  static gate_options one_lifetime(gate_options chosen) {
    chosen.lease = chosen.marker_lifetime;
    return chosen;
  }
};

/// The read under the lock is the one that claims.
struct no_second_check final : forwarding_records {
  using forwarding_records::forwarding_records;

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override {
    auto answer = co_await forwarding_records::read(queries, by);
    if (!answer || queries[0].mode != read_mode::claim) co_return answer;
    std::optional<record>& found = answer->at(0);
    if (found && !detail::marker::decode(*found).fingerprint.empty()) found->value.clear();
    co_return answer;
  }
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

/// Ends a run on the state that it began with, whoever has run since.
struct stale_task_state final : forwarding_records {
  using forwarding_records::forwarding_records;

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override {
    auto answer = co_await forwarding_records::read(queries, by);
    const auto mine = begun.find(queries[0].key);
    if (!answer || queries[0].mode != read_mode::claim || mine == begun.end()) co_return answer;
    std::optional<record>& found = answer->at(0);
    if (found && fence_of(found->value) != fence_of(mine->second)) found->value = mine->second;
    co_return answer;
  }

  awaitable<store_result<bool>> write(const record_write& change, deadline by) override {
    auto written = co_await forwarding_records::write(change, by);
    if (!written || !*written) co_return written;
    if (const auto task = detail::decode_task(change.value); task && task->state.running) {
      begun[change.key] = change.value;
    } else {
      begun.erase(change.key);
    }
    co_return written;
  }

  static fencing_token fence_of(const std::string& value) {
    const auto task = detail::decode_task(value);
    return task ? task->fence : fencing_token{};
  }

  std::map<std::string, std::string> begun;
};

template <class Decorator>
void plant_records(parts& tested) {
  tested.make_gate = [](const store& where, const auto&... rest) {
    return run_once_gate{decorated<Decorator>(where, &store::records), rest...};
  };
  tested.make_tasks = [](const store& where, const task_options& options) {
    return task_runner{decorated<Decorator>(where, &store::records), options};
  };
}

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
          {"no-second-check", "once", plant_records<no_second_check>},
          {"marker-over-invalidation", "once", plant_records<overwriting_records>},
          {"constant-marker", "once", plant_gate<constant_marker>},
          {"stop-is-success", "task", plant_tasks<stop_is_success>},
          {"stale-task-state", "task", plant_records<stale_task_state>}};
}

}  // namespace fencepost::properties::internal
