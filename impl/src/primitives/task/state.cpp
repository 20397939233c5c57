#include "primitives/task/state.hpp"

#include "common/fields.hpp"

namespace fencepost::detail {
namespace {

constexpr std::string_view task_format = "task/1";

std::int64_t unix_nanoseconds(wall_time time) { return duration{time.time_since_epoch()}.count(); }

wall_time from_unix_nanoseconds(std::int64_t count) {
  return wall_time{std::chrono::duration_cast<wall_time::duration>(duration{count})};
}

}  // namespace

std::string encode_task(const stored_task& task) {
  const task_state& state = task.state;
  field_writer out{task_format};
  out.number(static_cast<std::int64_t>(task.fence.value));
  for (const bool flag : {state.running, state.failing, state.disabled, state.last_success.has_value()}) {
    out.number(flag ? 1 : 0);
  }
  out.number(unix_nanoseconds(state.last_success.value_or(wall_time{})));
  for (const task_result& result : state.results) {
    out.number(static_cast<std::int64_t>(result.status)).text(result.error).number(unix_nanoseconds(result.started));
    out.number(static_cast<std::int64_t>(result.token.value));
  }
  return out.sealed();
}

store_result<stored_task> decode_task(std::string_view bytes) {
  field_reader in{bytes, task_format};
  stored_task task{.damaged = !bytes.empty() && !in.intact()};
  if (!in.intact()) return task;
  task.fence.value = static_cast<std::uint64_t>(in.number());
  task_state& state = task.state;
  bool succeeded = false;
  for (bool* flag : {&state.running, &state.failing, &state.disabled, &succeeded}) *flag = in.number() != 0;
  if (const std::int64_t started = in.number(); succeeded) state.last_success = from_unix_nanoseconds(started);
  while (in.more()) {
    task_result& result = state.results.emplace_back();
    result.status = static_cast<task_status>(in.number());
    result.error = in.text();
    result.started = from_unix_nanoseconds(in.number());
    result.token.value = static_cast<std::uint64_t>(in.number());
  }
  if (!in.good()) return store_error{store_fault::refused, "this task's state was written by a newer release"};
  return task;
}

}  // namespace fencepost::detail
