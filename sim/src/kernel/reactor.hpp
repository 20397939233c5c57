#pragma once

#include <cstddef>
#include <memory>

namespace fencepost::sim::detail {

/// A node's `io_context`, behind an interface that keeps Asio out of the kernel's other files.
class reactor {
 public:
  reactor() = default;
  reactor(const reactor&) = delete;
  reactor& operator=(const reactor&) = delete;
  virtual ~reactor() = default;

  virtual void poll() = 0;

  /// Whether there was a handler to run.
  virtual bool poll_one() = 0;

  virtual void stop() = 0;

  /// Destroys the pending handlers, and with them the coroutine frames.
  virtual void destroy_handlers() = 0;

  /// Whether there was a `cancellable` operation to cancel.
  virtual bool cancel_operations() = 0;
};

/// Whether the caller is setting up Asio's `signal_set`. If so, it lets go of the static lock that is held for that.
bool release_signal_set_lock();

}  // namespace fencepost::sim::detail
