#include <fmt/format.h>

#include <array>
#include <limits>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

struct set_options {
  std::string condition;
  std::string lifetime;
  std::string_view amount;
  bool get = false;
};

set_options parse_set_options(const request& call) {
  set_options parsed;
  const auto choose = [](std::string& slot, const std::string& option) {
    if (!slot.empty() && slot != option) syntax_error();
    slot = option;
  };
  for (std::size_t at = 3; at < call.size(); ++at) {
    const std::string option = lower(call[at]);
    if (option == "nx" || option == "xx") {
      choose(parsed.condition, option);
    } else if (option == "get") {
      parsed.get = true;
    } else if (option == "keepttl") {
      choose(parsed.lifetime, option);
    } else if ((option == "ex" || option == "px" || option == "exat" || option == "pxat") && at + 1 < call.size()) {
      choose(parsed.lifetime, option);
      parsed.amount = call[++at];
    } else {
      syntax_error();
    }
  }
  return parsed;
}

unix_millis positive_expiry(const request& call, std::string_view amount, std::int64_t unit, unix_millis base) {
  const std::int64_t count = to_integer(amount);
  if (count <= 0) throw command_error{fmt::format("ERR invalid expire time in '{}' command", lower(call[0]))};
  return to_expiry(call, count, unit, base);
}

reply get_string(const request& call) { return bulk_or_nil(call.keys.find_as<std::string>(call.key())); }

reply set_string(const request& call) {
  const set_options options = parse_set_options(call);
  entry stored{call[2]};
  if (!options.lifetime.empty() && options.lifetime != "keepttl") {
    stored.expires = positive_expiry(call, options.amount, options.lifetime.front() == 'e' ? 1000 : 1,
                                     options.lifetime.ends_with("at") ? 0 : call.keys.now());
  }
  reply answer = options.get ? get_string(call) : ok();
  const entry* old = call.keys.find(call.key());
  if (options.condition == (old != nullptr ? "nx" : "xx")) return options.get ? answer : reply{};
  if (options.lifetime == "keepttl" && old != nullptr) stored.expires = old->expires;
  call.keys.put(call.key(), std::move(stored));
  return answer;
}

reply set_if_absent(const request& call) {
  if (call.keys.find(call.key()) != nullptr) return integer(0);
  call.keys.put(call.key(), {call[2]});
  return integer(1);
}

template <std::int64_t Unit>
reply set_expiring(const request& call) {
  call.keys.put(call.key(), {call[3], positive_expiry(call, call[2], Unit, call.keys.now())});
  return ok();
}

reply get_and_set(const request& call) {
  reply old = get_string(call);
  call.keys.put(call.key(), {call[2]});
  return old;
}

reply get_and_delete(const request& call) {
  reply old = get_string(call);
  call.keys.erase(call.key());
  return old;
}

reply get_many(const request& call) {
  reply values = array();
  for (const std::string& key : call.from(1)) {
    const entry* found = call.keys.find(key);
    values.elements.push_back(bulk_or_nil(found != nullptr ? std::get_if<std::string>(&found->value) : nullptr));
  }
  return values;
}

reply set_many(const request& call) {
  if (call.size() % 2 == 0) wrong_arity(call[0]);
  for (std::size_t at = 1; at < call.size(); at += 2) call.keys.put(call[at], {call[at + 1]});
  return ok();
}

reply increase(const request& call, std::int64_t increment) {
  const auto* old = call.keys.find_as<std::string>(call.key());
  const std::int64_t sum = checked_sum(old != nullptr ? to_integer(*old) : 0, increment);
  call.keys.open<std::string>(call.key()) = std::to_string(sum);
  call.keys.changed(call.key());
  return integer(sum);
}

reply decrease_by(const request& call) {
  const std::int64_t decrement = to_integer(call[2]);
  if (decrement == std::numeric_limits<std::int64_t>::min()) throw command_error{"ERR decrement would overflow"};
  return increase(call, -decrement);
}

reply append(const request& call) {
  const std::size_t size = (call.keys.open<std::string>(call.key()) += call[2]).size();
  call.keys.changed(call.key());
  return integer(size);
}

}  // namespace

std::span<const command> string_commands() {
  static constexpr auto table = std::to_array<command>({
      {"get", 2, reads, get_string},
      {"set", -3, grows, set_string},
      {"setnx", 3, grows, set_if_absent},
      {"setex", 4, grows, set_expiring<1000>},
      {"psetex", 4, grows, set_expiring<1>},
      {"getset", 3, grows, get_and_set},
      {"getdel", 2, writes, get_and_delete},
      {"mget", -2, reads, get_many},
      {"mset", -3, grows, set_many},
      {"incr", 2, grows, [](const request& call) { return increase(call, 1); }},
      {"decr", 2, grows, [](const request& call) { return increase(call, -1); }},
      {"incrby", 3, grows, [](const request& call) { return increase(call, to_integer(call[2])); }},
      {"decrby", 3, grows, decrease_by},
      {"append", 3, grows, append},
      {"strlen", 2, reads, [](const request& call) { return integer(call.keys.read<std::string>(call.key()).size()); }},
  });
  return table;
}

}  // namespace fencepost::sim::detail::redis
