// Commands answer in RESP2, as scripts need. RESP3 says the same with more types.
#include <algorithm>
#include <utility>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

using kind = reply::kind;

void mark_nulls(reply& value) {
  if (value.type == kind::nil || value.type == kind::nil_array) value.type = kind::null;
  for (reply& each : value.elements) mark_nulls(each);
}

/// From members and scores that alternate.
void mark_scores(reply& list, bool in_pairs) {
  std::vector<reply> flat = std::exchange(list.elements, {});
  for (std::size_t index = 0; index + 1 < flat.size(); index += 2) {
    flat[index + 1].type = kind::real;
    list.elements.push_back(array({flat[index], flat[index + 1]}));
  }
  if (!in_pairs) list.elements = std::move(flat);
}

}  // namespace

reply in_resp3(reply answer, arguments words) {
  const std::string name = lower(words[0]);
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) != 0;
  };
  mark_nulls(answer);
  if (answer.type == kind::bulk && is_one_of({"zscore", "zincrby", "zadd"})) answer.type = kind::real;
  if (answer.type == kind::bulk && name == "info") answer.type = kind::verbatim;
  if (answer.type != kind::array) return answer;
  if (is_one_of({"hgetall", "config", "hello"})) answer.type = kind::map;
  if (name == "smembers") answer.type = kind::set;
  if (name == "zpopmin") mark_scores(answer, words.size() > 2);
  if (is_one_of({"zrange", "zrangebyscore"}) && std::ranges::count(words.subspan(4), "withscores", lower) != 0) {
    mark_scores(answer, true);
  }
  return answer;
}

void client::notify(reply notice) const {
  if (speaks_resp3) {
    mark_nulls(notice);
    notice.type = kind::push;
  }
  push(notice);
}

}  // namespace fencepost::sim::detail::redis
