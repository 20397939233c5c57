#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fencepost::sim {

/// A value in Redis's protocol. The kinds after `array` are those of RESP3, which a client gets only after `HELLO 3`.
struct redis_reply {
  enum class kind : std::uint8_t {
    nil,
    nil_array,
    status,
    error,
    integer,
    bulk,
    array,
    null,
    real,
    verbatim,
    map,
    set,
    push
  };

  kind type = kind::nil;
  std::string text{};  ///< Of a status, an error, a string or a real number.
  std::int64_t integer = 0;
  std::vector<redis_reply> elements{};  ///< A map's keys and values alternate.
};

/// The bytes that a client would receive.
[[nodiscard]] std::string to_resp(const redis_reply& value);

}  // namespace fencepost::sim
