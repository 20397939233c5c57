#include "common/job.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/this_coro.hpp>
#include <list>
#include "common/yield.hpp"

namespace fencepost::detail {

namespace asio = boost::asio;

namespace {

struct job_group {
  struct job {
    explicit job(asio::any_io_executor on) : strand{std::move(on)} {}

    asio::any_io_executor strand;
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
  asio::co_spawn(job.strand, std::move(work), asio::bind_cancellation_slot(job.signal.slot(), std::move(on_end)));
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
  work_context context = context_of(executor).value_or(work_context{});
  if (rules.context.task) context.task = rules.context.task;
  if (rules.context.load) context.load = rules.context.load;
  for (auto& each : work) start_job(group, group->jobs.emplace_back(strand_with(executor, context)), std::move(each));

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

awaitable<void> with_deadline(awaitable<void> work, deadline by, work_context context) {
  bool finished = false;
  const auto marked = [&]() -> awaitable<void> {
    co_await std::move(work);
    finished = true;
  };
  const supervision rules{.limit = [by] { return by; }, .context = std::move(context)};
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
