#include <algorithm>
#include <array>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

const std::string* field_of(const hash_value& hash, std::string_view field) {
  const auto found = hash.find(field);
  return found == hash.end() ? nullptr : &found->second;
}

reply set_fields(const request& call) {
  if (call.size() % 2 == 1) wrong_arity(call[0]);
  auto& hash = call.keys.open<hash_value>(call.key());
  const std::size_t before = hash.size();
  for (std::size_t at = 2; at < call.size(); at += 2) hash.insert_or_assign(call[at], call[at + 1]);
  call.keys.changed(call.key());
  return integer(hash.size() - before);
}

reply set_fields_quietly(const request& call) {
  set_fields(call);
  return ok();
}

reply set_field_if_absent(const request& call) {
  const bool added = call.keys.open<hash_value>(call.key()).emplace(call[2], call[3]).second;
  if (added) call.keys.changed(call.key());
  return integer(added);
}

reply get_field(const request& call) { return bulk_or_nil(field_of(call.keys.read<hash_value>(call.key()), call[2])); }

reply get_fields(const request& call) {
  const auto& hash = call.keys.read<hash_value>(call.key());
  reply values = array();
  values.elements.reserve(call.size() - 2);
  for (const std::string& field : call.from(2)) values.elements.push_back(bulk_or_nil(field_of(hash, field)));
  return values;
}

template <bool Fields, bool Values>
reply list_hash(const request& call) {
  reply listed = array();
  for (const auto& [field, value] : call.keys.read<hash_value>(call.key())) {
    if (Fields) listed.elements.push_back(bulk(field));
    if (Values) listed.elements.push_back(bulk(value));
  }
  return listed;
}

reply increase_field(const request& call) {
  const std::int64_t increment = to_integer(call[3]);
  const std::string* old = field_of(call.keys.read<hash_value>(call.key()), call[2]);
  const auto value = old != nullptr ? parse_integer(*old) : 0;
  if (!value) throw command_error{"ERR hash value is not an integer"};
  const std::int64_t sum = checked_sum(*value, increment);
  call.keys.open<hash_value>(call.key()).insert_or_assign(call[2], std::to_string(sum));
  call.keys.changed(call.key());
  return integer(sum);
}

reply add_members(const request& call) {
  auto& members = call.keys.open<set_value>(call.key());
  const auto added = std::ranges::count_if(call.from(2), [&](const auto& each) { return members.insert(each).second; });
  if (added > 0) call.keys.changed(call.key());
  return integer(added);
}

template <class Collection>
reply remove_from(const request& call) {
  auto* from = call.keys.find_as<Collection>(call.key());
  if (from == nullptr) return integer(0);
  const auto removed = std::ranges::count_if(call.from(2), [&](const auto& each) { return from->erase(each) > 0; });
  if (removed > 0) call.keys.changed(call.key());
  return integer(removed);
}

template <class Collection>
reply size_of(const request& call) {
  return integer(call.keys.read<Collection>(call.key()).size());
}

template <class Collection>
reply holds(const request& call) {
  return integer(call.keys.read<Collection>(call.key()).contains(call[2]));
}

}  // namespace

std::span<const command> hash_and_set_commands() {
  static constexpr auto table = std::to_array<command>({
      {"hset", -4, grows, set_fields},
      {"hmset", -4, grows, set_fields_quietly},
      {"hsetnx", 4, grows, set_field_if_absent},
      {"hget", 3, reads, get_field},
      {"hmget", -3, reads, get_fields},
      {"hgetall", 2, reads, list_hash<true, true>},
      {"hkeys", 2, reads, list_hash<true, false>},
      {"hvals", 2, reads, list_hash<false, true>},
      {"hincrby", 4, grows, increase_field},
      {"hdel", -3, writes, remove_from<hash_value>},
      {"hlen", 2, reads, size_of<hash_value>},
      {"hexists", 3, reads, holds<hash_value>},
      {"sadd", -3, grows, add_members},
      {"srem", -3, writes, remove_from<set_value>},
      {"scard", 2, reads, size_of<set_value>},
      {"sismember", 3, reads, holds<set_value>},
      {"smembers", 2, reads, [](const request& call) { return bulks(call.keys.read<set_value>(call.key())); }},
  });
  return table;
}

}  // namespace fencepost::sim::detail::redis
