#pragma once

#include <map>

#include "stores/redis/connection.hpp"
#include "stores/redis/subscriber.hpp"

namespace fencepost::detail::redis {

/// A Lua script and its arguments. The source must last as long as the client, which knows it by its address.
struct script_call {
  const std::string* source;
  std::vector<std::string> keys;
  std::vector<std::string> arguments;
  bool for_a_cache = false;
};

/// The connections of one store, and the scripts that the server knows. Caches have one to themselves, so that no
/// renewal queues behind their values. Thread-safe.
class client {
 public:
  client(const connection_settings& settings, std::shared_ptr<connection> commands)
      : commands_{std::move(commands)},
        cache_{connection_for_caches(settings)},
        wakeups_{std::make_shared<subscriber>(settings)} {}
  explicit client(const connection_settings& settings) : client{settings, std::make_shared<connection>(settings)} {}
  client(const client&) = delete;
  client& operator=(const client&) = delete;
  virtual ~client();

  awaitable<store_result<reply>> evaluate(const script_call& script, deadline by);

  [[nodiscard]] connection& commands() const { return *commands_; }
  [[nodiscard]] subscriber& wakeups() const { return *wakeups_; }

 protected:
  /// After a restart or a failover.
  virtual void forget_scripts();

  /// A primary that was demoted keeps its sockets open, while its name now leads elsewhere.
  virtual void leave_replica();

 private:
  static std::shared_ptr<connection> connection_for_caches(connection_settings settings);
  void close_all(std::string_view why);
  std::string digest_of(const std::string* source);

  std::shared_ptr<connection> commands_;
  std::shared_ptr<connection> cache_;
  std::shared_ptr<subscriber> wakeups_;
  std::mutex mutex_;
  std::map<const std::string*, std::string> digests_;
};

/// A length in whole units, rounded up.
template <class Unit>
std::string count_of(duration length) {
  return std::to_string(std::chrono::ceil<Unit>(length).count());
}

}  // namespace fencepost::detail::redis
