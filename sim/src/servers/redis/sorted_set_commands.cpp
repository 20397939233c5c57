#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "servers/redis/command.hpp"

namespace fencepost::sim::detail::redis {
namespace {

using ranked = std::pair<double, std::string>;

std::optional<double> parse_score(const std::string& text, std::size_t from = 0) {
  char* end = nullptr;
  const double score = std::strtod(&text[from], &end);
  return end == text.data() + text.size() && !std::isnan(score) ? std::optional{score} : std::nullopt;
}

double to_score(const std::string& text) {
  const auto score = text.empty() || text.front() == ' ' ? std::nullopt : parse_score(text);
  if (!score) throw command_error{"ERR value is not a valid float"};
  return *score;
}

reply score_reply(double score) { return bulk(fmt::format("{:.17g}", score)); }

class score_range {
 public:
  score_range(const std::string& least, const std::string& most)
      : open_below_{least.starts_with('(')},
        open_above_{most.starts_with('(')},
        least_{bound(least)},
        most_{bound(most)} {}

  [[nodiscard]] std::vector<ranked> of(const sorted_set_value& set) const {
    std::vector<ranked> within;
    for (auto each = set.order.lower_bound({least_, {}}); each != set.order.end() && each->first <= most_; ++each) {
      const bool excluded = (open_below_ && each->first == least_) || (open_above_ && each->first == most_);
      if (!excluded) within.push_back(*each);
    }
    return within;
  }

 private:
  static double bound(const std::string& text) {
    if (const auto score = parse_score(text, text.starts_with('(') ? 1 : 0)) return *score;
    throw command_error{"ERR min or max is not a float"};
  }

  bool open_below_;
  bool open_above_;
  double least_;
  double most_;
};

void set_score(const request& call, const std::string& member, double score) {
  auto& set = call.keys.open<sorted_set_value>(call.key());
  const auto [place, added] = set.scores.emplace(member, score);
  if (!added) set.order.erase({std::exchange(place->second, score), member});
  set.order.emplace(score, member);
  call.keys.changed(call.key());
}

const sorted_set_value& sorted_set(const request& call) { return call.keys.read<sorted_set_value>(call.key()); }

std::optional<double> score_of(const request& call, std::string_view member) {
  const auto& scores = sorted_set(call).scores;
  const auto found = scores.find(member);
  return found == scores.end() ? std::nullopt : std::optional{found->second};
}

bool remove_member(const request& call, const std::string& member) {
  const auto score = score_of(call, member);
  if (!score) return false;
  auto& set = call.keys.open<sorted_set_value>(call.key());
  set.order.erase({*score, member});
  set.scores.erase(member);
  call.keys.changed(call.key());
  return true;
}

reply listed(const std::vector<ranked>& members, bool with_scores) {
  reply made = array();
  for (const auto& [score, member] : members) {
    made.elements.push_back(bulk(member));
    if (with_scores) made.elements.push_back(score_reply(score));
  }
  return made;
}

double sum_of(std::optional<double> old, double increment) {
  const double sum = old.value_or(0) + increment;
  if (std::isnan(sum)) throw command_error{"ERR resulting score is not a number (NaN)"};
  return sum;
}

reply add_scored(const request& call) {
  std::set<std::string> options;
  std::size_t first = 2;
  for (; first < call.size(); ++first) {
    const std::string word = lower(call[first]);
    if (word != "nx" && word != "xx" && word != "gt" && word != "lt" && word != "ch" && word != "incr") break;
    options.insert(word);
  }
  if (first == call.size() || (call.size() - first) % 2 == 1) syntax_error();
  if (options.contains("nx") && options.contains("xx")) {
    throw command_error{"ERR XX and NX options at the same time are not compatible"};
  }
  if (options.count("nx") + options.count("gt") + options.count("lt") > 1) {
    throw command_error{"ERR GT, LT, and/or NX options at the same time are not compatible"};
  }
  const bool increases = options.contains("incr");
  if (increases && call.size() - first > 2)
    throw command_error{"ERR INCR option supports a single increment-element pair"};
  for (std::size_t at = first; at < call.size(); at += 2) to_score(call[at]);
  int counted = 0;
  for (std::size_t at = first; at < call.size(); at += 2) {
    const auto old = score_of(call, call[at + 1]);
    if (options.contains(old ? "nx" : "xx")) continue;
    const double score = increases ? sum_of(old, to_score(call[at])) : to_score(call[at]);
    if (old && ((options.contains("gt") && score <= *old) || (options.contains("lt") && score >= *old))) continue;
    if (old != score) set_score(call, call[at + 1], score);
    if (increases) return score_reply(score);
    counted += !old || (old != score && options.contains("ch")) ? 1 : 0;
  }
  return increases ? reply{} : integer(counted);
}

reply increase_score(const request& call) {
  const double increment = to_score(call[2]);
  const auto old = score_of(call, call[3]);
  const double sum = sum_of(old, increment);
  if (old != sum) set_score(call, call[3], sum);
  return score_reply(sum);
}

reply remove_members(const request& call) {
  return integer(std::ranges::count_if(call.from(2), [&](const auto& member) { return remove_member(call, member); }));
}

reply member_score(const request& call) {
  const auto score = score_of(call, call[2]);
  return score ? score_reply(*score) : reply{};
}

reply member_rank(const request& call) {
  const auto score = score_of(call, call[2]);
  const auto& order = sorted_set(call).order;
  return score ? integer(std::distance(order.begin(), order.find({*score, call[2]}))) : reply{};
}

std::vector<ranked> ranks(const sorted_set_value& set, std::size_t begin, std::size_t end) {
  const auto first = std::next(set.order.begin(), static_cast<std::ptrdiff_t>(begin));
  return {first, std::next(first, static_cast<std::ptrdiff_t>(end - begin))};
}

reply range_by_rank(const request& call) {
  if (!std::ranges::all_of(call.from(4), [](const auto& word) { return lower(word) == "withscores"; })) syntax_error();
  index_range(call[2], call[3], 0);  // A bad index is reported before a wrong type.
  const auto& set = sorted_set(call);
  const auto [begin, end] = index_range(call[2], call[3], set.scores.size());
  return listed(ranks(set, begin, end), call.size() > 4);
}

reply range_by_score(const request& call) {
  bool with_scores = false;
  std::int64_t offset = 0;
  std::int64_t count = -1;
  for (std::size_t at = 4; at < call.size(); ++at) {
    const std::string option = lower(call[at]);
    if (option == "limit" && at + 2 < call.size()) {
      offset = to_integer(call[++at]);
      count = to_integer(call[++at]);
    } else if (option == "withscores") {
      with_scores = true;
    } else {
      syntax_error();
    }
  }
  const score_range range{call[2], call[3]};
  auto members = range.of(sorted_set(call));
  members.erase(members.begin(), offset < 0 ? members.end() : members.begin() + std::min(offset, std::ssize(members)));
  if (count >= 0 && count < std::ssize(members)) members.resize(static_cast<std::size_t>(count));
  return listed(members, with_scores);
}

template <bool Remove>
reply count_by_score(const request& call) {
  const score_range range{call[2], call[3]};
  const auto members = range.of(sorted_set(call));
  if (Remove) {
    for (const auto& [score, member] : members) remove_member(call, member);
  }
  return integer(members.size());
}

reply pop_least(const request& call) {
  if (call.size() > 3) syntax_error();
  const std::size_t count = call.size() == 3 ? to_count(call[2]) : 1;
  const auto members = ranks(sorted_set(call), 0, std::min(count, sorted_set(call).scores.size()));
  for (const auto& [score, member] : members) remove_member(call, member);
  return listed(members, true);
}

}  // namespace

std::span<const command> sorted_set_commands() {
  static constexpr auto table = std::to_array<command>({
      {"zadd", -4, grows, add_scored},
      {"zincrby", 4, grows, increase_score},
      {"zrem", -3, writes, remove_members},
      {"zscore", 3, reads, member_score},
      {"zrank", 3, reads, member_rank},
      {"zcard", 2, reads, [](const request& call) { return integer(sorted_set(call).scores.size()); }},
      {"zrange", -4, reads, range_by_rank},
      {"zrangebyscore", -4, reads, range_by_score},
      {"zcount", 4, reads, count_by_score<false>},
      {"zremrangebyscore", 4, writes, count_by_score<true>},
      {"zpopmin", -2, writes, pop_least},
  });
  return table;
}

}  // namespace fencepost::sim::detail::redis
