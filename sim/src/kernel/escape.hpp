// The way out of a node's code on the stack that polls it, from a call that must not return.
//
// An exception will not do: `exit` is `noexcept`, and C code or a `catch (...)` may lie between.
#pragma once

#include <functional>

namespace fencepost::sim::detail {

/// Calls `work`, and says whether it returned. If it escaped instead, its frames were dropped with no destructor.
[[nodiscard]] bool run_escapable(const std::function<void()>& work);

/// Leaves the innermost `run_escapable` of this thread.
[[noreturn]] void escape();

/// Calls `work`, and then has Asio forget any handlers that it believes to be running beneath that call.
void with_own_handler_stacks(const std::function<void()>& work);

}  // namespace fencepost::sim::detail
