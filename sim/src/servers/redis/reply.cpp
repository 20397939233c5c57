#include "servers/redis/reply.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fencepost::sim {
namespace detail::redis {
namespace {

void encode_line(char marker, std::string_view text, std::string& into) {
  into += marker;
  into += text;
  std::replace_if(
      into.end() - std::ssize(text), into.end(), [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
  into += "\r\n";
}

void encode_number(char marker, std::int64_t number, std::string& into) {
  const fmt::format_int digits{number};
  into += marker;
  into.append(digits.data(), digits.size());
  into += "\r\n";
}

void encode_bytes(char marker, std::string_view bytes, std::string& into) {
  encode_number(marker, std::ssize(bytes), into);
  into += bytes;
  into += "\r\n";
}

}  // namespace

void encode(const reply& value, std::string& into) {
  switch (value.type) {
    case reply::kind::nil: return encode_number('$', -1, into);
    case reply::kind::nil_array: return encode_number('*', -1, into);
    case reply::kind::status: return encode_line('+', value.text, into);
    case reply::kind::error: return encode_line('-', value.text, into);
    case reply::kind::integer: return encode_number(':', value.integer, into);
    case reply::kind::null: return encode_line('_', "", into);
    case reply::kind::real: return encode_line(',', value.text, into);
    case reply::kind::bulk: return encode_bytes('$', value.text, into);
    case reply::kind::verbatim: return encode_bytes('=', "txt:" + value.text, into);
    case reply::kind::array: encode_number('*', std::ssize(value.elements), into); break;
    case reply::kind::map: encode_number('%', std::ssize(value.elements) / 2, into); break;
    case reply::kind::set: encode_number('~', std::ssize(value.elements), into); break;
    case reply::kind::push: encode_number('>', std::ssize(value.elements), into); break;
  }
  for (const reply& element : value.elements) encode(element, into);
}

}  // namespace detail::redis

std::string to_resp(const redis_reply& value) {
  std::string bytes;
  detail::redis::encode(value, bytes);
  return bytes;
}

}  // namespace fencepost::sim
