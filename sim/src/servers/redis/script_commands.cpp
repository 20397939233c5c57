#include <array>

#include "servers/redis/command.hpp"
#include "servers/redis/interpreter.hpp"

namespace fencepost::sim::detail::redis {
namespace {

const std::string& load_script(instance& server, const std::string& source) {
  return *server.scripts.insert(interpreter::of_this_thread().compile(source)).first;
}

template <bool ByDigest>
reply evaluate(const request& call) {
  constexpr const char* missing = "NOSCRIPT No matching script. Please use EVAL.";
  if (ByDigest && call[1].size() != 40) return error(missing);
  const std::int64_t keys = to_integer(call[2]);
  if (keys > std::ssize(call.words) - 3) return error("ERR Number of keys can't be greater than number of args");
  if (keys < 0) return error("ERR Number of keys can't be negative");
  const std::string digest = ByDigest ? lower(call[1]) : load_script(call.server, call[1]);
  if (!call.server.scripts.contains(digest)) return error(missing);
  const auto count = static_cast<std::size_t>(keys);
  return interpreter::of_this_thread().run(digest, call.server, call.caller, call.words.subspan(3, count),
                                           call.from(3 + count));
}

reply manage_scripts(const request& call) {
  const std::string action = lower(call[1]);
  if (action == "flush") {
    call.server.scripts.clear();
    return ok();
  }
  if (action != "load" && action != "exists") unknown_subcommand(call);
  if (call.size() < 3 || (action == "load" && call.size() > 3)) wrong_arity("script|" + action);
  if (action == "load") return bulk(load_script(call.server, call[2]));
  reply known = array();
  for (const auto& digest : call.from(2))
    known.elements.push_back(integer(call.server.scripts.contains(lower(digest))));
  return known;
}

}  // namespace

std::span<const command> script_commands() {
  static constexpr auto table = std::to_array<command>({
      {"eval", -3, no_script, evaluate<false>},
      {"evalsha", -3, no_script, evaluate<true>},
      {"script", -2, no_script, manage_scripts},
  });
  return table;
}

}  // namespace fencepost::sim::detail::redis
