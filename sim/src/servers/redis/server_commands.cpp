#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

reply ping(const request& call) {
  if (call.size() > 2) wrong_arity(call[0]);
  if (call.caller.only_listens()) return array({bulk("pong"), bulk(call.size() == 2 ? call[1] : "")});
  return call.size() == 2 ? bulk(call[1]) : status("PONG");
}

reply server_time(const request& call) {
  const auto micros = std::chrono::floor<std::chrono::microseconds>(call.server.wall_clock).count();
  return array({bulk(std::to_string(micros / 1'000'000)), bulk(std::to_string(micros % 1'000'000))});
}

reply info(const request& call) {
  using std::chrono::floor;
  using std::chrono::seconds;
  const instance& server = call.server;
  std::string text;
  const auto section = [&](std::string_view title, const std::string& body) {
    const auto asks = [&](const std::string& word) {
      const std::string name = lower(word);
      return name == lower(title) || name == "all" || name == "default" || name == "everything";
    };
    if (call.size() > 1 && std::ranges::none_of(call.from(1), asks)) return;
    text += fmt::format("{}# {}\r\n{}\r\n", text.empty() ? "" : "\r\n", title, body);
  };
  const seconds uptime = floor<seconds>(server.wall_clock) - floor<seconds>(server.started);
  section("Server",
          fmt::format("redis_version:7.0.15\r\nredis_mode:standalone\r\nuptime_in_seconds:{}", uptime.count()));
  section("Memory", fmt::format("maxmemory:{}\r\nmaxmemory_policy:{}",
                                server.maxmemory_policy == "noeviction" ? 0 : 1U << 30U, server.maxmemory_policy));
  section("Persistence", fmt::format("loading:{}", server.loading > 0 ? 1 : 0));
  section("Replication", server.read_only ? "role:slave" : "role:master");
  return bulk(std::move(text));
}

reply config(const request& call) {
  if (lower(call[1]) != "get") unknown_subcommand(call);
  if (call.size() < 3) wrong_arity("config|get");
  const bool asked = std::ranges::any_of(call.from(2), [](const auto& name) { return name == "maxmemory-policy"; });
  return asked ? array({bulk("maxmemory-policy"), bulk(call.server.maxmemory_policy)}) : array();
}

template <bool Everything>
reply flush(const request& call) {
  if (call.size() > 2 || (call.size() == 2 && lower(call[1]) != "sync" && lower(call[1]) != "async")) syntax_error();
  for (auto& [number, keys] : *call.server.data) {
    if (Everything || &keys == &call.keys) keys.clear();
  }
  return ok();
}

}  // namespace

std::span<const command> server_commands() {
  static constexpr auto table = std::to_array<command>({
      {"ping", -1, while_subscribed, ping},
      {"echo", 2, while_loading, [](const request& call) { return bulk(call[1]); }},
      {"time", 1, while_loading, server_time},
      {"info", -1, while_loading, info},
      {"config", -2, while_loading | no_script, config},
      {"dbsize", 1, reads, [](const request& call) { return integer(call.keys.live().size()); }},
      {"flushdb", -1, writes, flush<false>},
      {"flushall", -1, writes, flush<true>},
  });
  return table;
}

}  // namespace fencepost::sim::detail::redis
