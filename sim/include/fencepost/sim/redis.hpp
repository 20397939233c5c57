#pragma once

#include <cstdint>
#include <fencepost/sim/redis_reply.hpp>
#include <fencepost/sim/world.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace fencepost::sim {

namespace detail {
class redis_deployment;
}

struct redis_options {
  /// If not empty, clients must send `AUTH`.
  std::string password{};

  /// What `CONFIG GET` and `INFO` report. Keys are evicted only by `fault_kind::evict`.
  std::string maxmemory_policy = "noeviction";

  /// Sees each command that a client sends, but not the calls inside scripts.
  std::function<void(const std::vector<std::string>&)> on_command{};

  /// Whose password it is. Only the default user's can be sent without the name.
  std::string user = "default";

  std::uint16_t port = 6379;

  /// Runs on the server's node at each of its starts, as a proxy that ends TLS does.
  std::function<boost::asio::awaitable<void>()> sidecar{};
};

/// A Redis 7.0 on a node of its own. It speaks RESP2 and runs scripts in Lua 5.1, so any client can use it.
///
///     sim::redis_server redis{world};  // Clients connect to "redis".
///     world.inject({.kind = sim::fault_kind::failover, .node = "redis", .at = 1s, .length = 200ms});
///
/// A kill keeps the data, as an append-only file would, and loses the scripts. `fault_kind::wipe` loses both.
/// Copies of this handle name the same server.
class redis_server {
 public:
  explicit redis_server(world& home, std::string name = "redis", redis_options options = {});

  /// Such as `redis://redis:6379`.
  [[nodiscard]] std::string url() const;

  /// The node that the server's name resolves to. A failover changes it.
  [[nodiscard]] node& primary() const;

  /// Runs a command on the primary at once, with no network, even while it is down. Call it from outside any node.
  redis_reply execute(const std::vector<std::string>& command) const;  // NOLINT(modernize-use-nodiscard)

  /// How many commands clients have sent.
  [[nodiscard]] std::uint64_t commands() const;

  /// How many connections the primary has open.
  [[nodiscard]] std::size_t connections() const;

  /// How many connections clients have made.
  [[nodiscard]] std::uint64_t connections_made() const;

  /// In lower case, sorted. Any other command gets Redis's own error for an unknown one.
  [[nodiscard]] static std::vector<std::string> supported_commands();

 private:
  std::shared_ptr<detail::redis_deployment> deployment_;
};

}  // namespace fencepost::sim
