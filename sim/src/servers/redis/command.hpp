#pragma once

#include "servers/redis/instance.hpp"

namespace fencepost::sim::detail::redis {

/// A command as its handler sees it. The number of arguments has been checked.
struct request {
  instance& server;
  client& caller;
  keyspace& keys;
  arguments words;  ///< The first is the command's name.

  const std::string& operator[](std::size_t index) const { return words[index]; }
  [[nodiscard]] std::size_t size() const { return words.size(); }
  [[nodiscard]] const std::string& key() const { return words[1]; }
  [[nodiscard]] arguments from(std::size_t index) const { return words.subspan(index); }
};

// The flags of Redis's own command table.
inline constexpr unsigned reads = 0;
inline constexpr unsigned writes = 1U << 0U;
inline constexpr unsigned grows = writes | 1U << 1U;  ///< Refused when memory is full.
inline constexpr unsigned no_script = 1U << 2U;
inline constexpr unsigned while_loading = 1U << 3U;
inline constexpr unsigned while_subscribed = 1U << 4U;
inline constexpr unsigned before_login = 1U << 5U;
inline constexpr unsigned never_queued = 1U << 6U;
inline constexpr unsigned pushes_replies = 1U << 7U;

struct command {
  std::string_view name;
  int arity;  ///< Counting the name. Negative for "at least".
  unsigned flags;
  reply (*run)(const request&);
};

std::span<const command> key_commands();
std::span<const command> string_commands();
std::span<const command> hash_and_set_commands();
std::span<const command> list_commands();
std::span<const command> sorted_set_commands();
std::span<const command> server_commands();
std::span<const command> session_commands();
std::span<const command> script_commands();

/// The answer to the command `words`, for a client that has said `HELLO 3`.
reply in_resp3(reply answer, arguments words);

std::string lower(std::string_view word);

/// As strict as Redis: no sign but a minus, no leading zero, no space.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::int64_t to_integer(std::string_view text);
std::int64_t checked_sum(std::int64_t value, std::int64_t increment);

/// A count that must not be negative.
std::size_t to_count(std::string_view text);

/// The half-open range that Redis means by two inclusive indexes, negative ones counting from the end.
std::pair<std::size_t, std::size_t> index_range(std::string_view first, std::string_view last, std::size_t size);

/// The instant that an expiry argument names, given its unit in milliseconds and what it counts from.
unix_millis to_expiry(const request& call, std::int64_t amount, std::int64_t unit, unix_millis base);

[[noreturn]] void wrong_arity(std::string_view name);
[[noreturn]] void unknown_subcommand(const request& call);

}  // namespace fencepost::sim::detail::redis
