#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/context.hpp"
#include "common/wakeup.hpp"

namespace fencepost::detail {

/// Starts background work that nobody waits for. It must not throw.
void spawn(const boost::asio::any_io_executor& executor, awaitable<void> work);

struct supervision {
  /// Stop the work at this instant. Asked again whenever it comes, and at each notification of `changed`.
  std::function<deadline()> limit{};
  std::shared_ptr<wakeup> changed{};

  /// Each part is the caller's unless given.
  work_context context{};
};

struct work_end {
  bool cancelled = false;     ///< The caller was.
  bool overran = false;       ///< The limit came first.
  std::exception_ptr thrown;  ///< The first exception, but not the one with which the work obeyed a request to stop.
};

/// Runs each piece of work on a strand of its own, and cancels them at the limit or with the caller.
/// Returns only after all have ended, and does not throw.
awaitable<work_end> supervise(std::vector<awaitable<void>> work, const supervision& rules);
awaitable<work_end> supervise(awaitable<void> work, const supervision& rules);

/// Runs `work`, and throws `timed_out` if it had to be stopped at `by`.
awaitable<void> with_deadline(awaitable<void> work, deadline by, work_context context = {});

/// Calls `function` inside the coroutine, so that an exception from the call itself is the coroutine's.
template <class Function, class... Arguments>
awaitable<void> invoking(const Function& function, const Arguments&... arguments) {
  co_await function(arguments...);
}

/// Keeps `owner` alive until `work`, one of its member coroutines, has ended.
template <class T>
awaitable<T> keeping([[maybe_unused]] std::shared_ptr<const void> owner, awaitable<T> work) {
  co_return co_await std::move(work);
}

std::string message_of(const std::exception_ptr& thrown);

}  // namespace fencepost::detail
