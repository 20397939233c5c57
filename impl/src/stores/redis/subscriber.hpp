#pragma once

#include <fencepost/lock/token.hpp>
#include <map>

#include "common/entropy.hpp"
#include "stores/redis/connection.hpp"

namespace fencepost::detail::redis {

/// Carries wake-ups to all the waiters of one client, over one channel on a connection of its own. Thread-safe.
class subscriber : public std::enable_shared_from_this<subscriber> {
 public:
  explicit subscriber(connection_settings settings) : settings_{std::move(settings)} {}

  /// The channel is `fencepost:wake:` and this.
  [[nodiscard]] std::string id() const { return rng_.lasting_id(); }

  /// As `lock_store::watch`. It costs no connection until `start`.
  std::shared_ptr<void> watch(const owner_id& owner, std::function<void(duration)> wake);

  /// Stays subscribed for as long as anyone watches.
  void start();

  void close(std::string_view why);

  wakeup changed;

 private:
  awaitable<void> keep_subscribed();
  void hear(const redisReply* message);
  void wake_all(duration after);

  connection_settings settings_;
  entropy rng_;

  std::mutex mutex_;  ///< Taken under the connection's, so never held around a call to it.
  std::shared_ptr<connection> link_;
  std::map<std::string, std::function<void(duration)>, std::less<>> watchers_;
  deadline last_heard_;
  std::uint64_t losses_ = 0;
  std::optional<std::uint64_t> subscribed_at_;  ///< Subscribed while this equals `losses_`.
  bool running_ = false;
};

}  // namespace fencepost::detail::redis
