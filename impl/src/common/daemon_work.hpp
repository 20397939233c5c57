#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <cstddef>

namespace fencepost::detail {

/// Lets an executor's `run` return while some operations are pending on it, as a process ends with a daemon thread.
/// They go on for as long as other work keeps it running. Not thread-safe.
class daemon_work {
 public:
  explicit daemon_work(const boost::asio::any_io_executor& executor);

  /// Only an `io_context` and a `thread_pool` can do it.
  [[nodiscard]] bool possible() const { return count_work_ != nullptr; }

  /// An operation on a strand counts twice, and so should be begun on this.
  [[nodiscard]] const boost::asio::any_io_executor& executor() const { return executor_; }

  /// Says how many pending waits on timers and sockets are not to count. The handler of each must lower this before it
  /// returns.
  void set(std::size_t operations);

 private:
  boost::asio::any_io_executor executor_;
  void (*count_work_)(const boost::asio::any_io_executor&, bool started) = nullptr;
  std::size_t operations_ = 0;
};

}  // namespace fencepost::detail
