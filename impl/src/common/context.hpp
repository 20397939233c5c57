#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <memory>
#include <optional>

namespace fencepost::detail {

struct task_context;
class shared_work;

/// What a user's code runs inside. It travels with the executor, which is the one thing that follows a coroutine across
/// threads and into the coroutines that it spawns.
struct work_context {
  std::shared_ptr<const task_context> task{};
  std::shared_ptr<shared_work> load{};  ///< A cache's load or a snapshot's fetch.
};

/// A new strand of `executor`, which carries `context`.
boost::asio::any_io_executor strand_with(const boost::asio::any_io_executor& executor, work_context context);

/// Nothing unless the executor, or one beneath it, came from `strand_with`.
std::optional<work_context> context_of(const boost::asio::any_io_executor& executor);

/// The executor beneath any strands.
boost::asio::any_io_executor without_strands(const boost::asio::any_io_executor& executor);

}  // namespace fencepost::detail
