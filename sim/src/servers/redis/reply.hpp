#pragma once

#include <fencepost/sim/redis_reply.hpp>
#include <stdexcept>
#include <string_view>

namespace fencepost::sim::detail::redis {

using reply = redis_reply;

inline reply status(std::string text) { return {.type = reply::kind::status, .text = std::move(text)}; }
inline reply ok() { return status("OK"); }
inline reply error(std::string text) { return {.type = reply::kind::error, .text = std::move(text)}; }
inline reply bulk(std::string text) { return {.type = reply::kind::bulk, .text = std::move(text)}; }
inline reply bulk_or_nil(const std::string* text) { return text != nullptr ? bulk(*text) : reply{}; }
inline reply nil_array() { return {.type = reply::kind::nil_array}; }
inline reply array(std::vector<reply> elements = {}) {
  return {.type = reply::kind::array, .elements = std::move(elements)};
}

template <class Integer>
reply integer(Integer value) {
  return {.type = reply::kind::integer, .integer = static_cast<std::int64_t>(value)};
}

template <class Strings>
reply bulks(const Strings& texts) {
  reply made = array();
  for (const std::string& text : texts) made.elements.push_back(bulk(text));
  return made;
}

void encode(const reply& value, std::string& into);

/// Ends a command with an error reply.
class command_error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

[[noreturn]] inline void syntax_error() { throw command_error{"ERR syntax error"}; }

}  // namespace fencepost::sim::detail::redis
