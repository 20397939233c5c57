#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <fencepost/awaitable.hpp>
#include <fencepost/time.hpp>
#include <functional>
#include <memory>

namespace fencepost {

struct snapshot_options {
  /// How long a value stays fresh, from the end of its fetch.
  duration interval = std::chrono::seconds{5};

  /// A fetch that takes longer is cancelled, and its callers get `asio::error::timed_out`.
  duration timeout = std::chrono::seconds{30};
};

struct snapshot_times {
  /// The value knows nothing of what happened after this. A node that is missing from it may have joined since.
  std::chrono::steady_clock::time_point began{};
  wall_time began_on_wall_clock{};

  std::chrono::steady_clock::time_point expires{};
};

/// One fetch's result, which never changes.
template <class T>
struct snapshot_value : snapshot_times {
  T value;
};

namespace detail {

class snapshot_core;
using published = std::shared_ptr<const snapshot_times>;
using snapshot_fetch = std::function<awaitable<std::shared_ptr<snapshot_times>>()>;

std::shared_ptr<snapshot_core> make_snapshot(boost::asio::any_io_executor executor, snapshot_fetch fetch,
                                             snapshot_options options);
published last_of(const snapshot_core& core);
awaitable<published> fresh_of(std::shared_ptr<snapshot_core> core);

}  // namespace detail

/// One value that many callers poll: one fetch in flight, and at most one successful fetch an interval.
/// Copies share the value. Thread-safe.
///
///     fencepost::snapshot<node_list> nodes{executor, [db] { return read_nodes(db); }};
///     auto now = co_await nodes.get();
template <class T>
class snapshot {
 public:
  using pointer = std::shared_ptr<const snapshot_value<T>>;

  /// `fetch` runs on a strand of `executor`, and goes on if its callers leave, so it must own what it uses.
  snapshot(boost::asio::any_io_executor executor, std::function<awaitable<T>()> fetch, snapshot_options options = {})
      : core_{detail::make_snapshot(
            std::move(executor), [fetch = std::move(fetch)] { return wrap(fetch()); }, options)} {}

  /// A fresh value. What the fetch throws reaches every caller that shared it, and is not remembered.
  /// Throws `std::logic_error` if the fetch is itself waiting for this call.
  [[nodiscard]] awaitable<pointer> get() const { return typed(detail::fresh_of(core_)); }

  /// The last good value, however old, or null.
  [[nodiscard]] pointer last() const {
    return std::static_pointer_cast<const snapshot_value<T>>(detail::last_of(*core_));
  }

 private:
  static awaitable<std::shared_ptr<snapshot_times>> wrap(awaitable<T> fetch) {
    T value = co_await std::move(fetch);
    co_return std::make_shared<snapshot_value<T>>(snapshot_value<T>{{}, std::move(value)});
  }

  static awaitable<pointer> typed(awaitable<detail::published> get) {
    co_return std::static_pointer_cast<const snapshot_value<T>>(co_await std::move(get));
  }

  std::shared_ptr<detail::snapshot_core> core_;
};

}  // namespace fencepost
