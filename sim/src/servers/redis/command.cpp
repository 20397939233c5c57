#include "servers/redis/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace fencepost::sim::detail::redis {

std::string lower(std::string_view word) {
  std::string made{word};
  for (char& letter : made) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return made;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  const bool padded = (text.size() > 1 && text.front() == '0') || text.starts_with("-0");
  return failure == std::errc{} && end == text.end() && !padded ? std::optional{value} : std::nullopt;
}

std::int64_t to_integer(std::string_view text) {
  if (const auto value = parse_integer(text)) return *value;
  throw command_error{"ERR value is not an integer or out of range"};
}

std::int64_t checked_sum(std::int64_t value, std::int64_t increment) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(value, increment, &sum)) throw command_error{"ERR increment or decrement would overflow"};
  return sum;
}

std::size_t to_count(std::string_view text) {
  const std::int64_t count = parse_integer(text).value_or(-1);
  if (count < 0) throw command_error{"ERR value is out of range, must be positive"};
  return static_cast<std::size_t>(count);
}

std::pair<std::size_t, std::size_t> index_range(std::string_view first, std::string_view last, std::size_t size) {
  const auto length = static_cast<std::int64_t>(size);
  std::int64_t begin = to_integer(first);
  std::int64_t end = to_integer(last);
  if (begin < 0) begin = std::max<std::int64_t>(begin + length, 0);
  end = end < 0 ? end + length : std::min(end, length - 1);
  if (begin > end) return {0, 0};
  return {static_cast<std::size_t>(begin), static_cast<std::size_t>(end + 1)};
}

unix_millis to_expiry(const request& call, std::int64_t amount, std::int64_t unit, unix_millis base) {
  unix_millis when = 0;
  if (__builtin_mul_overflow(amount, unit, &when) || __builtin_add_overflow(when, base, &when)) {
    throw command_error{fmt::format("ERR invalid expire time in '{}' command", lower(call[0]))};
  }
  return when;
}

void wrong_arity(std::string_view name) {
  throw command_error{fmt::format("ERR wrong number of arguments for '{}' command", lower(name))};
}

void unknown_subcommand(const request& call) {
  std::string name = lower(call[0]);
  for (char& letter : name) letter = static_cast<char>(letter - 'a' + 'A');
  throw command_error{fmt::format("ERR unknown subcommand '{}'. Try {} HELP.", call[1], name)};
}

}  // namespace fencepost::sim::detail::redis
