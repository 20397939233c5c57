#include "primitives/cache/entry.hpp"

#include "common/fields.hpp"

namespace fencepost::detail {
namespace {

constexpr std::string_view entry_format = "entry/1";

}  // namespace

std::optional<cache_entry> cache_entry::decode(std::string_view stored) {
  field_reader in{stored, entry_format};
  cache_entry entry{.max_stale = duration{in.number()}};
  entry.value = in.text();
  while (in.more()) {
    const std::string tag{in.text()};
    entry.born_in[tag] = static_cast<std::uint64_t>(in.number());
  }
  return in.good() ? std::optional{std::move(entry)} : std::nullopt;
}

std::string cache_entry::encode() const {
  field_writer out{entry_format};
  out.number(max_stale.count()).text(value);
  for (const auto& [tag, generation] : born_in) out.text(tag).number(static_cast<std::int64_t>(generation));
  return out.sealed();
}

}  // namespace fencepost::detail
