#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace fencepost::detail {

/// Threads for users' blocking functions. A function that waits gives up its place meanwhile, since what it waits for
/// may need one. Thread-safe.
class worker_pool {
 public:
  /// It is called once: with true on a worker, or with false if it will never run. It must not throw.
  using job = std::function<void(bool runs)>;

  /// Past this many functions that wait, only inner jobs start.
  static constexpr std::size_t most_waiting = 256;

  /// A stretch in which the calling worker waits. It goes on afterwards even if its place has been taken: the function
  /// that has it may need a mutex that this one holds.
  class waiting {
   public:
    explicit waiting(worker_pool& home);
    waiting(const waiting&) = delete;
    waiting& operator=(const waiting&) = delete;
    ~waiting();

   private:
    worker_pool* home_;
  };

  explicit worker_pool(std::size_t places) : places_{places} {}
  worker_pool(const worker_pool&) = delete;
  worker_pool& operator=(const worker_pool&) = delete;
  ~worker_pool() { join(); }

  /// A job is `inner` if another is likely to be waiting for it. While any waits, those go first.
  void post(job work, bool inner);

  /// Drops the jobs that have not begun, and all later ones.
  void close();

  /// Closes it, and waits for the jobs that have begun.
  void join();

  /// Whether a job has begun and is not waiting.
  [[nodiscard]] bool any_running();

  /// How many jobs have begun and not ended.
  [[nodiscard]] std::size_t in_progress();

 private:
  struct queued {
    std::uint64_t number;
    job work;
  };

  void serve();

  // The mutex is held in these.
  /// The queue whose first job may start now, or null.
  std::deque<queued>* next_queue();
  void wake_a_thread();

  std::mutex mutex_;
  std::condition_variable more_;
  std::deque<queued> inner_;
  std::deque<queued> outer_;
  std::vector<std::thread> threads_;
  std::size_t places_;
  std::size_t running_ = 0;
  std::size_t waiting_ = 0;
  std::uint64_t posted_ = 0;
  bool closed_ = false;
};

}  // namespace fencepost::detail
