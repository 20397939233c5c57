#include "common/job.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/this_coro.hpp>
#include <list>
#include "common/yield.hpp"

namespace fencepost::detail {

namespace asio = boost::asio;

namespace {

using any_strand = asio::strand<asio::any_io_executor>;

/// The executor is the one thing that follows a coroutine across threads and into the coroutines that it spawns.
struct work_strand : any_strand {
  work_strand(const asio::any_io_executor& inner, std::shared_ptr<const task_context> inside)
      : any_strand{inner}, task{std::move(inside)} {}

  std::shared_ptr<const task_context> task;
};

struct job_group {
  struct job {
    explicit job(work_strand on) : strand{std::move(on)} {}

    work_strand strand;
    asio::cancellation_signal signal;
    bool ended = false;  // Touched only on the strand.
  };

  std::list<job> jobs;
  std::shared_ptr<wakeup> changed;
  std::atomic<std::size_t> running = 0;
  std::atomic<bool> stopping = false;
  std::atomic<bool> any_threw = false;
  std::exception_ptr thrown;
};

bool is_abort(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const boost::system::system_error& error) {
    return error.code() == asio::error::operation_aborted;
  } catch (...) {
    return false;
  }
}

void start_job(const std::shared_ptr<job_group>& group, job_group::job& job, awaitable<void> work) {
  auto on_end = [group, &job](const std::exception_ptr& thrown) {
    job.ended = true;
    if (thrown && !(group->stopping && is_abort(thrown)) && !group->any_threw.exchange(true)) group->thrown = thrown;
    if (--group->running == 0) group->changed->notify();
  };
  asio::co_spawn(asio::any_io_executor{job.strand}, std::move(work),
                 asio::bind_cancellation_slot(job.signal.slot(), std::move(on_end)));
}

void stop_jobs(const std::shared_ptr<job_group>& group) {
  if (group->stopping.exchange(true)) return;
  for (job_group::job& job : group->jobs) {
    asio::post(job.strand, [group, &job] {
      if (!job.ended) job.signal.emit(asio::cancellation_type::terminal);
    });
  }
}

}  // namespace

std::shared_ptr<const task_context> task_of(const asio::any_io_executor& executor) {
  if (executor.target_type() == typeid(work_strand)) return executor.target<work_strand>()->task;
  if (executor.target_type() == typeid(any_strand)) return task_of(executor.target<any_strand>()->get_inner_executor());
  return nullptr;
}

void spawn(const asio::any_io_executor& executor, awaitable<void> work) {
  asio::co_spawn(executor, std::move(work), asio::detached);
}

awaitable<work_end> supervise(std::vector<awaitable<void>> work, const supervision& rules) {
  const auto executor = co_await asio::this_coro::executor;
  if (work.empty()) co_await yield_now();
  const bool threw_if_cancelled = co_await asio::this_coro::throw_if_cancelled();
  co_await asio::this_coro::throw_if_cancelled(false);

  const auto group = std::make_shared<job_group>();
  group->changed = rules.changed ? rules.changed : std::make_shared<wakeup>();
  group->running = work.size();
  const auto task = rules.task ? rules.task : task_of(executor);
  for (auto& each : work) start_job(group, group->jobs.emplace_back(work_strand{executor, task}), std::move(each));

  work_end end;
  const asio::cancellation_state cancellation = co_await asio::this_coro::cancellation_state;
  for (;;) {
    const std::uint64_t seen = group->changed->epoch();
    end.cancelled |= cancellation.cancelled() != asio::cancellation_type::none;
    if (group->running == 0) break;
    // Read first: a limit may be only a moment away, and a stall after it was worked out does not make it final.
    const deadline now = steady_now();
    const deadline limit = rules.limit && !group->stopping ? rules.limit() : deadline::max();
    end.overran |= limit <= now;
    if (end.cancelled || end.overran) stop_jobs(group);
    co_await wakeup::wait(group->changed, seen, group->stopping ? deadline::max() : limit);
  }
  end.thrown = std::exchange(group->thrown, nullptr);
  co_await asio::this_coro::throw_if_cancelled(threw_if_cancelled);
  co_return end;
}

awaitable<work_end> supervise(awaitable<void> work, const supervision& rules) {
  std::vector<awaitable<void>> all;
  all.push_back(std::move(work));
  return supervise(std::move(all), rules);
}

awaitable<void> with_deadline(awaitable<void> work, deadline by) {
  bool finished = false;
  const auto marked = [&]() -> awaitable<void> {
    co_await std::move(work);
    finished = true;
  };
  const supervision rules{.limit = [by] { return by; }};
  const work_end end = co_await supervise(marked(), rules);
  if (finished) co_return;
  if (end.cancelled) throw_cancelled();
  if (end.overran) throw boost::system::system_error{asio::error::timed_out};
  std::rethrow_exception(end.thrown);
}

std::string message_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& error) {
    return error.what();
  } catch (...) {
    return "an exception of an unknown type";
  }
}

}  // namespace fencepost::detail
