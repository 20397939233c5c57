#pragma once

#include <boost/asio/co_spawn.hpp>
#include <functional>

namespace fencepost::sim::detail {

/// Runs a server's companion, if it has one, on the server's node. An exception that leaves it is a crash.
inline void start_sidecar(const boost::asio::any_io_executor& executor,
                          const std::function<boost::asio::awaitable<void>()>& sidecar) {
  if (!sidecar) return;
  boost::asio::co_spawn(executor, sidecar, [](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
  });
}

}  // namespace fencepost::sim::detail
