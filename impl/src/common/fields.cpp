#include "common/fields.hpp"

#include <fmt/format.h>

#include <charconv>
#include <optional>

namespace fencepost::detail {
namespace {

template <class Number>
std::optional<Number> whole_number(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc{} && end == text.data() + text.size() ? std::optional{value} : std::nullopt;
}

}  // namespace

std::string checksum(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3U;
  return fmt::format("{:016x}", hash);
}

field_writer& field_writer::text(std::string_view field) {
  bytes_.append(std::to_string(field.size())).append(1, ':').append(field);
  return *this;
}

field_reader::field_reader(std::string_view sealed, std::string_view format, bool known_intact)
    : rest_{sealed.substr(std::min<std::size_t>(sealed.size(), 16))},
      intact_{known_intact || sealed.starts_with(checksum(rest_))} {
  good_ = intact_ && text() == format;
}

std::string_view field_reader::text() {
  const std::size_t colon = rest_.find(':');
  const auto size = whole_number<std::size_t>(rest_.substr(0, colon));
  if (!good_ || colon == std::string_view::npos || !size || *size > rest_.size() - colon - 1) {
    good_ = false;
    return {};
  }
  const std::string_view field = rest_.substr(colon + 1, *size);
  rest_.remove_prefix(colon + 1 + *size);
  return field;
}

std::int64_t field_reader::number() {
  const auto value = whole_number<std::int64_t>(text());
  good_ = good_ && value.has_value();
  return value.value_or(0);
}

}  // namespace fencepost::detail
