#include <algorithm>
#include <array>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

template <bool Left>
reply push(const request& call) {
  auto& list = call.keys.open<list_value>(call.key());
  for (const std::string& element : call.from(2)) list.insert(Left ? list.begin() : list.end(), element);
  call.keys.changed(call.key());
  return integer(list.size());
}

template <bool Left>
reply pop(const request& call) {
  if (call.size() > 3) wrong_arity(call[0]);
  const bool counted = call.size() == 3;
  const std::size_t count = counted ? to_count(call[2]) : 1;
  auto* list = call.keys.find_as<list_value>(call.key());
  if (list == nullptr) return counted ? nil_array() : reply{};
  reply taken = array();
  while (taken.elements.size() < count && !list->empty()) {
    const auto end = Left ? list->begin() : std::prev(list->end());
    taken.elements.push_back(bulk(std::move(*end)));
    list->erase(end);
  }
  if (count > 0) call.keys.changed(call.key());
  return counted ? taken : taken.elements.front();
}

list_value slice(const request& call) {
  index_range(call[2], call[3], 0);  // A bad index is reported before a wrong type.
  const auto& list = call.keys.read<list_value>(call.key());
  const auto [begin, end] = index_range(call[2], call[3], list.size());
  return {list.begin() + static_cast<std::ptrdiff_t>(begin), list.begin() + static_cast<std::ptrdiff_t>(end)};
}

reply trim(const request& call) {
  list_value kept = slice(call);
  if (auto* list = call.keys.find_as<list_value>(call.key())) {
    *list = std::move(kept);
    call.keys.changed(call.key());
  }
  return ok();
}

reply element_at(const request& call) {
  const auto& list = call.keys.read<list_value>(call.key());
  if (list.empty()) return {};
  std::int64_t index = to_integer(call[2]);
  if (index < 0) index += std::ssize(list);
  return index >= 0 && index < std::ssize(list) ? bulk(list[static_cast<std::size_t>(index)]) : reply{};
}

reply remove_elements(const request& call) {
  const std::int64_t limit = to_integer(call[2]);
  auto* list = call.keys.find_as<list_value>(call.key());
  if (list == nullptr) return integer(0);
  std::int64_t removed = 0;
  if (limit < 0) std::ranges::reverse(*list);
  std::erase_if(*list, [&](const std::string& element) {
    const bool goes = element == call[3] && (limit == 0 || (removed != limit && -removed != limit));
    removed += goes ? 1 : 0;
    return goes;
  });
  if (limit < 0) std::ranges::reverse(*list);
  if (removed > 0) call.keys.changed(call.key());
  return integer(removed);
}

}  // namespace

std::span<const command> list_commands() {
  static constexpr auto table = std::to_array<command>({
      {"lpush", -3, grows, push<true>},
      {"rpush", -3, grows, push<false>},
      {"lpop", -2, writes, pop<true>},
      {"rpop", -2, writes, pop<false>},
      {"llen", 2, reads, [](const request& call) { return integer(call.keys.read<list_value>(call.key()).size()); }},
      {"lrange", 4, reads, [](const request& call) { return bulks(slice(call)); }},
      {"ltrim", 4, writes, trim},
      {"lindex", 3, reads, element_at},
      {"lrem", 4, writes, remove_elements},
  });
  return table;
}

}  // namespace fencepost::sim::detail::redis
