#include <fmt/format.h>

#include <algorithm>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

constexpr const char* out_of_memory_error = "OOM command not allowed when used memory > 'maxmemory'.";
constexpr const char* read_only_error = "READONLY You can't write against a read only replica.";

// Built before any node runs: inside one, the guard of a local static would be a simulated lock.
const auto command_table = [] {  // NOLINT(cert-err58-cpp)
  std::map<std::string_view, const command*> table;
  for (const auto group : {key_commands(), string_commands(), hash_and_set_commands(), list_commands(),
                           sorted_set_commands(), server_commands(), session_commands(), script_commands()}) {
    for (const command& each : group) table.emplace(each.name, &each);
  }
  return table;
}();

const command* look_up(std::string_view name) {
  const auto found = command_table.find(lower(name));
  return found == command_table.end() ? nullptr : found->second;
}

bool has(const command& known, unsigned flags) { return (known.flags & flags) == flags; }

bool arity_fits(const command& known, arguments words) {
  return known.arity < 0 ? std::ssize(words) >= -known.arity : std::ssize(words) == known.arity;
}

std::string unknown_command_error(arguments words) {
  constexpr std::size_t shown = 128;
  const auto clipped = [](const std::string& word, std::size_t most) {
    return word.substr(0, std::min(most, word.find('\0')));
  };
  std::string rest;
  for (const std::string& word : words.subspan(1)) {
    if (rest.size() < shown) rest += fmt::format("'{}' ", clipped(word, shown - rest.size()));
  }
  return fmt::format("ERR unknown command '{}', with args beginning with: {}", clipped(words[0], shown), rest);
}

// In the order in which Redis checks.
std::optional<std::string> refusal(const instance& server, const client& caller, const command* known,
                                   arguments words) {
  if (known == nullptr) return unknown_command_error(words);
  if (!arity_fits(*known, words)) return fmt::format("ERR wrong number of arguments for '{}' command", known->name);
  if (!server.password.empty() && !caller.authenticated && !has(*known, before_login)) {
    return "NOAUTH Authentication required.";
  }
  const bool queues = caller.transaction && !has(*known, never_queued);
  if (server.out_of_memory > 0 && (has(*known, grows) || queues)) return out_of_memory_error;
  if (server.read_only && has(*known, writes)) return read_only_error;
  if (caller.only_listens() && !has(*known, while_subscribed)) {
    return fmt::format(
        "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this "
        "context",
        known->name);
  }
  if (server.loading > 0 && !has(*known, while_loading)) return "LOADING Redis is loading the dataset in memory";
  return std::nullopt;
}

reply run(instance& server, client& caller, const command& known, arguments words) {
  try {
    return known.run({server, caller, server.database(caller.database), words});
  } catch (const command_error& refused) {
    return error(refused.what());
  }
}

}  // namespace

keyspace& instance::database(std::int64_t number) {
  keyspace& keys = (*data)[number];
  keys.set_time(std::chrono::floor<std::chrono::milliseconds>(wall_clock).count());
  return keys;
}

void instance::unsubscribe(client& leaving, const std::string& channel) {
  const auto found = subscribers.find(channel);
  if (found != subscribers.end() && std::erase(found->second, &leaving) > 0 && found->second.empty()) {
    subscribers.erase(found);
  }
  leaving.channels.erase(channel);
}

std::optional<reply> execute(instance& server, client& caller, arguments command) {
  const auto* known = look_up(command.front());
  if (auto refused = refusal(server, caller, known, command)) {
    caller.transaction_spoiled = caller.transaction.has_value();
    return error(std::move(*refused));
  }
  if (caller.transaction && !has(*known, never_queued)) {
    caller.transaction->emplace_back(command.begin(), command.end());
    return status("QUEUED");
  }
  reply answer = run(server, caller, *known, command);
  if (has(*known, pushes_replies)) return std::nullopt;
  return caller.speaks_resp3 ? in_resp3(std::move(answer), command) : std::move(answer);
}

reply execute_in_script(instance& server, client& caller, arguments command, bool& wrote) {
  const auto* known = look_up(command.front());
  if (known == nullptr) return error("ERR Unknown Redis command called from script");
  if (!arity_fits(*known, command)) return error("ERR Wrong number of args calling Redis command from script");
  if (has(*known, no_script)) return error("ERR This Redis command is not allowed from script");
  if (server.read_only && has(*known, writes)) return error(read_only_error);
  // A script that has begun to write may finish, so that it stays atomic.
  if (server.out_of_memory > 0 && has(*known, grows) && !wrote) return error(out_of_memory_error);
  wrote = wrote || has(*known, writes);
  return run(server, caller, *known, command);
}

std::vector<std::string> command_names() {
  std::vector<std::string> names;
  names.reserve(command_table.size());
  for (const auto& [name, known] : command_table) names.emplace_back(name);
  return names;
}

}  // namespace fencepost::sim::detail::redis
