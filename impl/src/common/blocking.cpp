#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <fencepost/blocking.hpp>
#include <future>
#include <thread>

#include "common/job.hpp"
#include "common/require.hpp"

namespace fencepost {

namespace asio = boost::asio;

struct blocking_runtime::state {
  explicit state(std::size_t worker_count) : workers{worker_count} {}

  asio::io_context io;
  asio::thread_pool workers;
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{io.get_executor()};
  std::future<void> ended = std::async(std::launch::async, [this] { io.run(); });
};

blocking_runtime::blocking_runtime(std::size_t workers) {
  detail::require(workers > 0, "workers", "must be positive");
  state_ = std::make_unique<state>(workers);
}

blocking_runtime::~blocking_runtime() { state_->io.stop(); }

asio::any_io_executor blocking_runtime::executor() const { return state_->io.get_executor(); }

void blocking_runtime::run(awaitable<void> operation) {
  if (state_->io.get_executor().running_in_this_thread()) {
    throw std::logic_error{"blocking_runtime::wait was called from a coroutine; use co_await there"};
  }
  if (state_->io.stopped()) throw std::logic_error{"blocking_runtime::wait was called after drain"};
  // Caught inside, so that the runtime's thread has let go of the exception before this one sees it. ThreadSanitizer
  // cannot see the count of its owners.
  std::exception_ptr thrown;
  const auto catching = [&]() -> awaitable<void> {
    try {
      co_await std::move(operation);
    } catch (...) {
      thrown = std::current_exception();
    }
  };
  std::promise<void> done;
  auto ended = done.get_future();
  asio::co_spawn(state_->io, catching(),
                 [done = std::move(done)](const std::exception_ptr& /*none*/) mutable { done.set_value(); });
  ended.get();
  if (thrown) std::rethrow_exception(thrown);
}

awaitable<void> blocking_runtime::on_worker(std::function<void()> function) {
  struct call {
    detail::wakeup changed;
    std::exception_ptr thrown;
  };
  const auto running = std::make_shared<call>();
  const bool threw_if_cancelled = co_await asio::this_coro::throw_if_cancelled();
  co_await asio::this_coro::throw_if_cancelled(false);
  asio::post(state_->workers, [running, &function] {
    try {
      function();
    } catch (...) {
      running->thrown = std::current_exception();
    }
    running->changed.notify();
  });
  while (running->changed.epoch() == 0) co_await detail::wait_on(running, 0, deadline::max());
  co_await asio::this_coro::throw_if_cancelled(threw_if_cancelled);
  if (running->thrown) std::rethrow_exception(running->thrown);
}

bool blocking_runtime::drain(wait_time limit) {
  state_->keep_running.reset();
  const bool done = state_->ended.wait_until(deadline_after(limit)) == std::future_status::ready;
  state_->io.stop();
  return done;
}

}  // namespace fencepost
