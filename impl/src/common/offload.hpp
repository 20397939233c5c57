#pragma once

#include <fencepost/store/result.hpp>
#include <functional>
#include <optional>

#include <mutex>
#include "common/wakeup.hpp"

namespace fencepost::detail {

/// Threads for a driver that blocks. They start on demand and end when idle, so destroying this does not wait for
/// them, and a forked child starts its own. Thread-safe.
class offload {
 public:
  /// `subject` names the store in errors.
  offload(std::string subject, std::size_t most_threads);
  offload(const offload&) = delete;
  offload& operator=(const offload&) = delete;
  ~offload();

  /// Work that has begun goes on after `by`, so it must own all that it touches.
  template <class T>
  awaitable<store_result<T>> run(std::function<store_result<T>()> work, deadline by) {
    const auto answer = std::make_shared<store_result<T>>();
    std::function<void()> storing = [answer, work = std::move(work)] { *answer = work(); };
    const store_result<void> ended = co_await await(std::move(storing), by);
    if (!ended) co_return ended.error();
    co_return std::move(*answer);
  }

  /// Work that nobody waits for. It must not throw.
  void post(std::function<void()> work);

 private:
  struct thread_pool;

  awaitable<store_result<void>> await(std::function<void()> work, deadline by);

  std::shared_ptr<thread_pool> own_threads();

  std::string subject_;
  std::mutex mutex_;
  std::shared_ptr<thread_pool> thread_pool_;
};

}  // namespace fencepost::detail
