#pragma once

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fencepost/properties/stage.hpp>
#include <fencepost/store.hpp>
#include <list>

namespace fencepost::properties::internal {

/// Records a primitive's store calls in the history, each with the operation that made it. It adds no handler and no
/// delay, so it does not change the run.
class store_tracer {
 public:
  /// Gives the id of the operation that made a value which is being written.
  using value_reader = std::int64_t (*)(std::string_view stored);

  explicit store_tracer(stage& run) : run_{&run} {}

  /// Calls that no operation waits for belong to `owner`, if there is one.
  [[nodiscard]] store traced(store real, std::optional<model::operation_id> owner = {},
                             value_reader source_of = nullptr);

  /// Runs `work`, whose store calls are then those of the operation `id`.
  ///
  /// A coroutine is known by its cancellation slot, which it passes to all that it awaits and to nothing that it
  /// spawns.
  template <class T>
  awaitable<T> as(model::operation_id id, awaitable<T> work) {
    const boost::asio::cancellation_state state = co_await boost::asio::this_coro::cancellation_state;
    if (!state.slot().is_connected()) {
      boost::asio::cancellation_signal never_emitted;
      const auto executor = co_await boost::asio::this_coro::executor;
      auto token = boost::asio::bind_cancellation_slot(never_emitted.slot(), boost::asio::use_awaitable);
      std::optional<T> value;
      auto spawned = boost::asio::co_spawn(executor, storing(as(id, std::move(work)), value), token);
      co_await std::move(spawned);
      co_return std::move(value).value();
    }
    const registration caller{*this, state.slot(), id};
    co_return co_await std::move(work);
  }

  /// The operation that the coroutine with this slot is in, if any.
  [[nodiscard]] std::optional<model::operation_id> caller_at(const boost::asio::cancellation_slot& slot) const;

  [[nodiscard]] stage& run() const { return *run_; }

 private:
  using caller_list = std::list<std::pair<boost::asio::cancellation_slot, model::operation_id>>;

  class registration {
   public:
    registration(store_tracer& home, const boost::asio::cancellation_slot& slot, model::operation_id id)
        : list_{&home.callers_}, place_{list_->emplace(list_->begin(), slot, id)} {}
    registration(const registration&) = delete;
    registration& operator=(const registration&) = delete;
    ~registration() { list_->erase(place_); }

   private:
    caller_list* list_;
    caller_list::iterator place_;
  };

  template <class T>
  static awaitable<void> storing(awaitable<T> work, std::optional<T>& slot) {
    slot.emplace(co_await std::move(work));
  }

  stage* run_;
  caller_list callers_;  ///< The innermost first.
};

}  // namespace fencepost::properties::internal
