#include <boost/asio/error.hpp>
#include <fencepost/snapshot.hpp>

#include "common/job.hpp"
#include "common/require.hpp"
#include "common/shared_work.hpp"
#include "common/yield.hpp"

namespace fencepost::detail {

class snapshot_core {
 public:
  struct flight {
    wakeup changed;
    deadline by;
    std::shared_ptr<shared_work> work = std::make_shared<shared_work>();
    published value;
    std::exception_ptr thrown;
  };

  boost::asio::any_io_executor executor;
  snapshot_fetch fetch;
  snapshot_options options;
  yield_counter yields;

  mutable std::mutex mutex;  ///< Held only to copy the pointers, never across a fetch.
  published current;
  std::shared_ptr<flight> running;
};

namespace {

awaitable<void> refresh_snapshot(std::shared_ptr<snapshot_core> core, std::shared_ptr<snapshot_core::flight> flight) {
  const snapshot_times times{.began = std::chrono::steady_clock::now(),
                             .began_on_wall_clock = std::chrono::system_clock::now()};
  std::shared_ptr<snapshot_times> fetched;
  const auto fetch = [&]() -> awaitable<void> { fetched = co_await core->fetch(); };
  try {
    const work_context inside{.load = flight->work};
    co_await with_deadline(fetch(), flight->by, inside);
    *fetched = times;
    fetched->expires = deadline_after(core->options.interval);
    flight->value = std::move(fetched);
  } catch (...) {
    flight->thrown = std::current_exception();
  }
  flight->work->set_running(false);
  published replaced;  // The user's destructor runs outside the lock.
  {
    const std::scoped_lock lock{core->mutex};
    if (flight->value) replaced = std::exchange(core->current, flight->value);
    core->running.reset();
  }
  flight->changed.notify();
}

}  // namespace

std::shared_ptr<snapshot_core> make_snapshot(boost::asio::any_io_executor executor, snapshot_fetch fetch,
                                             snapshot_options options) {
  options.interval = length_or_forever(options.interval, "interval");
  options.timeout = length_or_forever(options.timeout, "timeout");
  auto core = std::make_shared<snapshot_core>();
  core->executor = std::move(executor);
  core->fetch = std::move(fetch);
  core->options = options;
  return core;
}

published last_of(const snapshot_core& core) {
  const std::scoped_lock lock{core.mutex};
  return core.current;
}

awaitable<published> fresh_of(std::shared_ptr<snapshot_core> core) {
  std::shared_ptr<snapshot_core::flight> flight;
  bool leads = false;
  const auto executor = co_await boost::asio::this_coro::executor;
  if (core->yields.due()) co_await yield_now();
  {
    const auto now = std::chrono::steady_clock::now();
    const std::scoped_lock lock{core->mutex};
    if (core->current && now < core->current->expires) co_return core->current;
    leads = !core->running;
    if (leads) {
      core->running = std::make_shared<snapshot_core::flight>();
      core->running->by = now + core->options.timeout;
    }
    flight = core->running;
  }
  std::optional<shared_work::dependency> nested;
  if (const auto context = context_of(executor); context && context->load) nested.emplace(context->load, flight->work);
  if (leads) spawn(core->executor, refresh_snapshot(core, flight));
  // A moment past the fetch's own deadline, so that one which ends just then is not reported as timed out.
  if (!notified(co_await wait_on(flight, 0, flight->by + std::chrono::milliseconds{1}))) {
    throw boost::system::system_error{boost::asio::error::timed_out};
  }
  if (flight->thrown) std::rethrow_exception(flight->thrown);
  co_return flight->value;
}

}  // namespace fencepost::detail
