#pragma once

#include <fencepost/sim/time.hpp>
#include <functional>
#include <memory>
#include <span>

#include "servers/redis/keyspace.hpp"

namespace fencepost::sim::detail::redis {

using arguments = std::span<const std::string>;

/// What the server remembers of one connection.
struct client {
  struct watch {
    std::int64_t database;
    std::string key;
    std::uint64_t revision;
  };

  /// Sends a reply that no command is waiting for.
  std::function<void(const reply&)> push;

  /// Pushes news of a subscription, in the client's protocol.
  void notify(reply notice) const;

  /// In RESP2, a subscriber may send only a few commands, since it could not tell their replies from messages.
  [[nodiscard]] bool only_listens() const { return !channels.empty() && !speaks_resp3; }

  std::int64_t id = 0;  ///< Given when it is first asked for.
  bool speaks_resp3 = false;
  bool authenticated = false;
  bool quitting = false;
  std::int64_t database = 0;
  std::string name;
  std::set<std::string> channels;
  std::optional<std::vector<std::vector<std::string>>> transaction;
  bool transaction_spoiled = false;
  std::vector<watch> watches;
};

/// One server, without its network.
struct instance {
  std::shared_ptr<dataset> data = std::make_shared<dataset>();
  std::string user;
  std::string password;
  std::string maxmemory_policy;

  duration wall_clock{};  ///< Set before each command.
  duration started{};     ///< On the wall clock, as Redis keeps it.
  std::int64_t last_client_id = 0;
  bool read_only = false;
  int loading = 0;        ///< How many faults say so.
  int out_of_memory = 0;  ///< Likewise.

  std::set<std::string, std::less<>> scripts;  ///< Their SHA-1 digests.
  std::map<std::string, std::vector<client*>, std::less<>> subscribers;

  keyspace& database(std::int64_t number);
  void unsubscribe(client& leaving, const std::string& channel);
};

/// Runs a command that a client sent. Gives nothing if the command has pushed its replies itself.
std::optional<reply> execute(instance& server, client& caller, arguments command);

/// Runs a command for a script. `wrote` says whether the script has written yet.
reply execute_in_script(instance& server, client& caller, arguments command, bool& wrote);

std::vector<std::string> command_names();

}  // namespace fencepost::sim::detail::redis
