#include "common/daemon_work.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/thread_pool.hpp>

#include "common/context.hpp"

namespace fencepost::detail {

namespace asio = boost::asio;

namespace {

template <class Executor>
void count_work(const asio::any_io_executor& executor, bool started) {
  const Executor& own = *executor.target<Executor>();
  // An operation on a pool is counted both by the scheduler and by the executor that it keeps for its handler.
  const int counts = std::is_same_v<Executor, asio::thread_pool::executor_type> ? 2 : 1;
  for (int each = 0; each < counts; ++each) started ? own.on_work_started() : own.on_work_finished();
}

}  // namespace

daemon_work::daemon_work(const asio::any_io_executor& executor) : executor_{without_strands(executor)} {
  using of_context = asio::io_context::executor_type;
  using of_pool = asio::thread_pool::executor_type;
  if (executor_.target_type() == typeid(of_context)) count_work_ = count_work<of_context>;
  if (executor_.target_type() == typeid(of_pool)) count_work_ = count_work<of_pool>;
}

void daemon_work::set(std::size_t operations) {
  if (!possible()) return;
  for (; operations_ < operations; ++operations_) count_work_(executor_, false);
  for (; operations_ > operations; --operations_) count_work_(executor_, true);
}

}  // namespace fencepost::detail
