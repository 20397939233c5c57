// Commands that change a connection's state: login, database, transactions and subscriptions.
#include <algorithm>
#include <array>
#include <utility>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

reply auth(const request& call) {
  if (call.size() > 3) syntax_error();
  const std::string& password = call.server.password;
  if (call.size() == 2 && password.empty()) {
    return error(
        "ERR AUTH <password> called without any password configured for the default user. Are you sure your "
        "configuration is correct?");
  }
  if ((call.size() == 3 ? call[1] : "default") != call.server.user ||
      (!password.empty() && call.words.back() != password)) {
    return error("WRONGPASS invalid username-password pair or user is disabled.");
  }
  call.caller.authenticated = true;
  return ok();
}

reply hello(const request& call) {
  client& caller = call.caller;
  const auto version =
      call.size() > 1 ? parse_integer(call[1]) : std::optional<std::int64_t>{caller.speaks_resp3 ? 3 : 2};
  if (!version) return error("ERR Protocol version is not an integer or out of range");
  if (*version != 2 && *version != 3) return error("NOPROTO unsupported protocol version");
  std::string name = caller.name;
  for (std::size_t index = 2; index < call.size(); index += 2) {
    if (lower(call[index]) == "auth" && index + 2 < call.size()) {
      reply answer = auth({call.server, caller, call.keys, call.words.subspan(index++, 3)});
      if (answer.type == reply::kind::error) return answer;
    } else if (lower(call[index]) == "setname" && index + 1 < call.size()) {
      name = call[index + 1];
    } else {
      return error("ERR Syntax error in HELLO option '" + call[index] + "'");
    }
  }
  if (!call.server.password.empty() && !caller.authenticated) {
    return error(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO AUTH <user> <pass> "
        "option can be used to authenticate the client and select the RESP protocol version at the same time");
  }
  caller.name = std::move(name);
  caller.speaks_resp3 = *version == 3;
  if (caller.id == 0) caller.id = ++call.server.last_client_id;
  return array({bulk("server"), bulk("redis"), bulk("version"), bulk("7.0.15"), bulk("proto"), integer(*version),
                bulk("id"), integer(caller.id), bulk("mode"), bulk("standalone"), bulk("role"),
                bulk(call.server.read_only ? "replica" : "master"), bulk("modules"), array()});
}

reply select_database(const request& call) {
  const std::int64_t number = to_integer(call[1]);
  if (number < 0 || number > 15) return error("ERR DB index is out of range");
  call.caller.database = number;
  return ok();
}

reply quit(const request& call) {
  call.caller.quitting = true;
  return ok();
}

reply client_name(const request& call) {
  const std::string action = lower(call[1]);
  if (action != "setname" && action != "getname") unknown_subcommand(call);
  if (call.size() != (action == "setname" ? 3U : 2U)) wrong_arity("client|" + action);
  if (action == "getname") return call.caller.name.empty() ? reply{} : bulk(call.caller.name);
  call.caller.name = call[2];
  return ok();
}

reply multi(const request& call) {
  if (call.caller.transaction) return error("ERR MULTI calls can not be nested");
  call.caller.transaction.emplace();
  return ok();
}

reply unwatch(const request& call) {
  call.caller.watches.clear();
  return ok();
}

reply discard(const request& call) {
  if (!call.caller.transaction) return error("ERR DISCARD without MULTI");
  call.caller.transaction.reset();
  call.caller.transaction_spoiled = false;
  return unwatch(call);
}

reply exec(const request& call) {
  client& caller = call.caller;
  if (!caller.transaction) return error("ERR EXEC without MULTI");
  const auto queued = std::move(*caller.transaction);
  const bool spoiled = caller.transaction_spoiled;
  const bool overtaken = std::ranges::any_of(caller.watches, [&](const client::watch& each) {
    return call.server.database(each.database).revision(each.key) != each.revision;
  });
  discard(call);
  if (spoiled) return error("EXECABORT Transaction discarded because of previous errors.");
  if (overtaken) return nil_array();
  reply answers = array();
  auto push = std::exchange(caller.push, [&](const reply& pushed) { answers.elements.push_back(pushed); });
  for (const auto& words : queued) {
    if (const auto answer = execute(call.server, caller, words)) caller.push(*answer);
  }
  caller.push = std::move(push);
  return answers;
}

reply watch(const request& call) {
  if (call.caller.transaction) return error("ERR WATCH inside MULTI is not allowed");
  for (const std::string& key : call.from(1)) {
    call.caller.watches.push_back({call.caller.database, key, call.keys.revision(key)});
  }
  return ok();
}

reply subscribe(const request& call) {
  client& caller = call.caller;
  for (const std::string& channel : call.from(1)) {
    if (caller.channels.insert(channel).second) call.server.subscribers[channel].push_back(&caller);
    caller.notify(array({bulk("subscribe"), bulk(channel), integer(caller.channels.size())}));
  }
  return {};
}

reply unsubscribe(const request& call) {
  client& caller = call.caller;
  std::vector<std::string> channels{call.from(1).begin(), call.from(1).end()};
  if (channels.empty()) channels.assign(caller.channels.begin(), caller.channels.end());
  if (channels.empty()) caller.notify(array({bulk("unsubscribe"), reply{}, integer(0)}));
  for (const std::string& channel : channels) {
    call.server.unsubscribe(caller, channel);
    caller.notify(array({bulk("unsubscribe"), bulk(channel), integer(caller.channels.size())}));
  }
  return {};
}

reply publish(const request& call) {
  const auto found = call.server.subscribers.find(call[1]);
  if (found == call.server.subscribers.end()) return integer(0);
  const reply message = array({bulk("message"), bulk(call[1]), bulk(call[2])});
  for (const client* each : found->second) each->notify(message);
  return integer(found->second.size());
}

}  // namespace

std::span<const command> session_commands() {
  constexpr unsigned control = no_script | while_loading;
  static constexpr auto table = std::to_array<command>({
      {"auth", -2, control | before_login, auth},
      {"hello", -1, control | before_login, hello},
      {"select", 2, while_loading, select_database},
      {"quit", -1, control | before_login | while_subscribed | never_queued, quit},
      {"client", -2, control, client_name},
      {"multi", 1, control | never_queued, multi},
      {"exec", 1, control | never_queued, exec},
      {"discard", 1, control | never_queued, discard},
      {"watch", -2, control | never_queued, watch},
      {"unwatch", 1, control, unwatch},
      {"subscribe", -2, control | while_subscribed | pushes_replies, subscribe},
      {"unsubscribe", -1, control | while_subscribed | pushes_replies, unsubscribe},
      {"publish", 3, while_loading, publish},
  });
  return table;
}

}  // namespace fencepost::sim::detail::redis
