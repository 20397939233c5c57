#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <fencepost/retry.hpp>
#include <fencepost/temporaries.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <type_traits>

namespace fencepost {

/// The library for code without coroutines: a thread that runs the background work, and a way to wait for a call.
///
///     fencepost::blocking_runtime runtime;
///     fencepost::lock_provider locks{fencepost::store::open(runtime.executor(), url)};
///     auto got = runtime.wait(locks.acquire("orders", 5s));  // It renews itself while this thread works.
///
/// Thread-safe. Destroy stores, primitives and leases before it. Its threads do not survive a fork: in the child, its
/// calls throw `std::logic_error`, and it can only be destroyed. Make another there, with stores of its own.
class blocking_runtime {
 public:
  /// `workers` of the functions given to `offload` run at once. One that is inside `wait` does not count, so it may
  /// wait for another. It goes on as soon as that ends, and so for a while there can be more.
  explicit blocking_runtime(std::size_t workers = 4);
  blocking_runtime(const blocking_runtime&) = delete;
  blocking_runtime& operator=(const blocking_runtime&) = delete;

  /// Ends as `drain` does at its limit, and joins the threads, so an offloaded function that is running must return.
  ~blocking_runtime();

  [[nodiscard]] boost::asio::any_io_executor executor() const;

  /// Blocks until `operation` ends, and gives its value or throws its exception.
  /// Throws `std::logic_error` on the runtime's own thread, where it would never end.
  template <class T>
  T wait(awaitable<T> operation) {
    if constexpr (std::is_void_v<T>) {
      run(std::move(operation));
    } else {
      std::optional<T> value;
      auto source = [&operation] { return std::move(operation); };
      const detail::operation stored = detail::storing(source, value);
      run(stored());
      return std::move(value).value();
    }
  }

  /// A blocking function as an awaitable, for a loader, a step or the work of `with_lock`. It runs on a worker, so
  /// renewals go on. It cannot be cancelled: long work should look at its lease now and then.
  /// What it waits for is inside the same task or load as the caller, so `wait(this_task::renew())` works.
  template <class Function, class T = std::invoke_result_t<Function&>>
    requires(!detail::risky_temporary<Function>)
  awaitable<T> offload(Function function) {
    return offloading<T>(std::move(function));
  }
  template <detail::risky_temporary Function, class T = std::invoke_result_t<Function&>>
  awaitable<T> offload(const Function& function) {
    return offloading<T>(function);
  }
  template <detail::risky_temporary Function, class T = std::invoke_result_t<Function&>>
  FENCEPOST_WARN_OF_TEMPORARY awaitable<T> offload(Function&& function) {
    return offloading<T>(std::forward<Function>(function));
  }

  /// Ends the runtime once its background work, such as the release of a dropped lease, is done, or after `limit`.
  /// Says whether it was done. Each `wait` that is left then throws `operation_aborted`, once any function that it
  /// offloaded has returned. Leases are no longer renewed meanwhile.
  bool drain(wait_time limit);

 private:
  struct state;

  void run(awaitable<void> operation);
  awaitable<void> on_worker(std::function<void()> function);

  template <class T, class Function>
  awaitable<T> offloading(Function function) {
    if constexpr (std::is_void_v<T>) {
      co_await on_worker(std::ref(function));
    } else {
      std::optional<T> value;
      co_await on_worker([&] { value.emplace(function()); });
      co_return std::move(value).value();
    }
  }

  std::unique_ptr<state> state_;
};

}  // namespace fencepost
