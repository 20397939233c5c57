// The encoding of stored records: a checksum in 16 hexadecimal digits, then fields as `length:bytes`. The first field
// names the format and its version.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace fencepost::detail {

/// 64-bit FNV-1a, in hexadecimal.
std::string checksum(std::string_view bytes);

class field_writer {
 public:
  explicit field_writer(std::string_view format) { text(format); }

  field_writer& text(std::string_view field);
  field_writer& number(std::int64_t field) { return text(std::to_string(field)); }

  [[nodiscard]] std::string sealed() const { return checksum(bytes_) + bytes_; }

 private:
  std::string bytes_;
};

/// After a field that is missing or malformed, every later one is empty and `good` is false.
class field_reader {
 public:
  /// The checksum is not worked out again for bytes that are `known_intact`.
  field_reader(std::string_view sealed, std::string_view format, bool known_intact = false);

  std::string_view text();
  std::int64_t number();

  [[nodiscard]] bool good() const { return good_; }
  [[nodiscard]] bool more() const { return good_ && !rest_.empty(); }

  /// Whether the checksum matches. A record that is intact but not good comes from a newer release.
  [[nodiscard]] bool intact() const { return intact_; }

 private:
  std::string_view rest_;
  bool intact_ = false;
  bool good_ = true;
};

}  // namespace fencepost::detail
