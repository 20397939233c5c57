#pragma once

#include <cstdint>
#include <exception>
#include <fencepost/awaitable.hpp>
#include <fencepost/temporaries.hpp>
#include <fencepost/time.hpp>
#include <functional>
#include <optional>
#include <type_traits>

namespace fencepost {

struct retry_options {
  /// Attempts after the first.
  std::uint32_t retries = 3;

  /// The delay doubles up to `max_delay`. Each wait is drawn from its upper half.
  duration first_delay = std::chrono::milliseconds{400};
  duration max_delay = std::chrono::seconds{10};

  /// An attempt that takes longer is cancelled, and fails with `asio::error::timed_out`.
  duration attempt_timeout = std::chrono::seconds{5};

  /// Covers all attempts and waits.
  duration timeout = std::chrono::seconds{30};

  /// Which exceptions deserve another attempt. Empty means all.
  std::function<bool(const std::exception_ptr&)> retry_if{};
};

namespace detail {
struct core_access;

struct backoff;
using operation = std::function<awaitable<void>()>;

template <class Operation>
using value_of = typename std::invoke_result_t<Operation&>::value_type;

/// An operation that leaves its value in `slot`.
template <class Operation, class T>
operation storing(Operation& source, std::optional<T>& slot) {
  return [&source, &slot]() -> awaitable<void> { slot.emplace(co_await source()); };
}

}  // namespace detail

/// Tries an operation again when it throws. Cheap to copy, and thread-safe.
///
///     auto page = co_await retry.call([&] { return fetch(url); });
///
/// Put it inside a `breaker`, so that an exhausted sequence counts as one failure.
class retry_policy {
 public:
  /// Throws `std::invalid_argument` for a bad option.
  explicit retry_policy(retry_options options = {});

  /// `operation` returns an awaitable, which runs on a strand of its own. The last attempt's exception reaches the
  /// caller. A cancellation is never retried.
  template <class Operation>
    requires(!detail::risky_temporary<Operation>)
  [[nodiscard]] awaitable<detail::value_of<Operation>> call(Operation operation) const {
    return start(std::move(operation));
  }
  template <detail::risky_temporary Operation>
  [[nodiscard]] awaitable<detail::value_of<Operation>> call(const Operation& operation) const {
    return start(operation);
  }
  template <detail::risky_temporary Operation>
  FENCEPOST_WARN_OF_TEMPORARY [[nodiscard]] awaitable<detail::value_of<Operation>> call(Operation&& operation) const {
    return start(std::forward<Operation>(operation));
  }

 private:
  friend struct detail::core_access;
  retry_policy(retry_options options, std::shared_ptr<const detail::backoff> delays);

  struct state;

  static awaitable<void> run(std::shared_ptr<state> policy, detail::operation attempt);

  template <class Operation>
  static awaitable<detail::value_of<Operation>> with_value(std::shared_ptr<state> policy, Operation operation) {
    std::optional<detail::value_of<Operation>> value;
    co_await run(std::move(policy), detail::storing(operation, value));
    co_return std::move(value).value();
  }

  template <class Operation>
  [[nodiscard]] awaitable<detail::value_of<Operation>> start(Operation operation) const {
    if constexpr (std::is_void_v<detail::value_of<Operation>>) {
      return run(state_, std::move(operation));
    } else {
      return with_value(state_, std::move(operation));
    }
  }

  std::shared_ptr<state> state_;
};

}  // namespace fencepost
