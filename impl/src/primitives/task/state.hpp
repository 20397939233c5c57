#pragma once

#include <fencepost/task.hpp>

namespace fencepost::detail {

struct stored_task {
  fencing_token fence;  ///< Of the latest run to begin. No other may write.
  task_state state;
  bool damaged = false;  ///< The record was unreadable, so this is a blank state.
};

std::string encode_task(const stored_task& task);

/// Refuses a record from a newer release, which must not be overwritten.
store_result<stored_task> decode_task(std::string_view bytes);

}  // namespace fencepost::detail
