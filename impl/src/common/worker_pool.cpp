#include "common/worker_pool.hpp"

#include <system_error>
#include <utility>

#include "common/invariant.hpp"

namespace fencepost::detail {

worker_pool::waiting::waiting(worker_pool& home) : home_{&home} {
  const std::scoped_lock lock{home_->mutex_};
  invariant(home_->running_ > 0, "only a worker that runs begins to wait");
  --home_->running_;
  ++home_->waiting_;
  home_->wake_a_thread();
}

worker_pool::waiting::~waiting() {
  const std::scoped_lock lock{home_->mutex_};
  --home_->waiting_;
  ++home_->running_;
}

void worker_pool::join() {
  close();
  for (std::thread& each : std::exchange(threads_, {})) each.join();
}

std::deque<worker_pool::queued>* worker_pool::next_queue() {
  if (running_ >= places_) return nullptr;
  if (inner_.empty()) return outer_.empty() || waiting_ >= most_waiting ? nullptr : &outer_;
  return waiting_ == 0 && !outer_.empty() && outer_.front().number < inner_.front().number ? &outer_ : &inner_;
}

void worker_pool::wake_a_thread() {
  if (next_queue() == nullptr) return;
  if (threads_.size() > running_ + waiting_) return more_.notify_one();
  try {
    threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the job waits for a thread that there is.
  }
}

void worker_pool::post(job work, bool inner) {
  std::unique_lock lock{mutex_};
  if (closed_) {
    lock.unlock();
    return work(false);
  }
  // Before the job is queued, so that it is not left there if no thread can be had.
  if (threads_.empty()) threads_.emplace_back([this] { serve(); });
  (inner ? inner_ : outer_).push_back({posted_++, std::move(work)});
  wake_a_thread();
}

void worker_pool::serve() {
  for (std::unique_lock lock{mutex_}; !closed_;) {
    std::deque<queued>* const queue = next_queue();
    if (queue == nullptr) {
      more_.wait(lock);
      continue;
    }
    job work = std::move(queue->front().work);
    queue->pop_front();
    ++running_;
    wake_a_thread();
    lock.unlock();
    std::exchange(work, nullptr)(true);
    lock.lock();
    --running_;
  }
}

void worker_pool::close() {
  std::unique_lock lock{mutex_};
  closed_ = true;
  more_.notify_all();
  const std::deque<queued> inner = std::exchange(inner_, {});
  const std::deque<queued> outer = std::exchange(outer_, {});
  lock.unlock();
  for (const queued& each : inner) each.work(false);
  for (const queued& each : outer) each.work(false);
}

bool worker_pool::any_running() {
  const std::scoped_lock lock{mutex_};
  return running_ > 0;
}

std::size_t worker_pool::in_progress() {
  const std::scoped_lock lock{mutex_};
  return running_ + waiting_;
}

}  // namespace fencepost::detail
