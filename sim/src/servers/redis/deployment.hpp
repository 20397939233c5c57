#pragma once

#include <array>
#include <fencepost/sim/random.hpp>
#include <fencepost/sim/redis.hpp>

#include "faults/injector.hpp"
#include "servers/redis/instance.hpp"

namespace fencepost::sim::detail {

/// A primary, the replica that a failover promotes, and the faults that act on them. Its data lives outside the nodes.
class redis_deployment final : public fault_handler {
 public:
  struct member {
    machine* host = nullptr;
    redis::instance server;
    std::size_t connections = 0;
    const member* follows = nullptr;

    /// Reads the clock for the next command. A replica shares its primary's keys, and must not expire them by its own.
    redis::instance& awake();
  };

  redis_deployment(world& home, kernel& core, std::string server_name, redis_options chosen);

  member& primary() { return members_.at(primary_); }

  void begin(fault_record& record) override;
  void end(fault_record& record) override;

  const std::string name;
  const redis_options options;
  std::uint64_t commands = 0;
  std::uint64_t connections_made = 0;

 private:
  void launch(member& added, const std::string& node_name);
  void promote(std::shared_ptr<redis::dataset> replicated);
  bool evict(random rng);
  bool corrupt(random rng);

  world* world_;
  kernel* kernel_;
  std::array<member, 2> members_;
  std::size_t primary_ = 0;
  std::map<const fault_record*, std::shared_ptr<redis::dataset>> replicated_;
  std::map<const fault_record*, int*> raised_;
};

/// Accepts connections on the calling node and answers them from `served`.
boost::asio::awaitable<void> serve_redis(redis_deployment& deployment, redis_deployment::member& served);

}  // namespace fencepost::sim::detail
