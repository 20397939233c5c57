#include "primitives/cache/entry.hpp"

#include "common/fields.hpp"

namespace fencepost::detail {
namespace {

constexpr std::string_view entry_format = "entry/1";

}  // namespace

std::optional<cache_entry> cache_entry::decode(std::string_view stored, bool known_intact) {
  field_reader in{stored, entry_format, known_intact};
  cache_entry entry{.max_stale = duration{in.number()}};
  entry.value = in.text();
  while (in.more()) {
    const std::string tag{in.text()};
    entry.born_in[tag] = static_cast<std::uint64_t>(in.number());
  }
  return in.good() ? std::optional{std::move(entry)} : std::nullopt;
}

std::optional<cache_entry> entry_decoder::decode(std::string_view stored) {
  if (stored.size() < std::size_t{64} << 10U || stored.size() > std::size_t{16} << 20U)
    return cache_entry::decode(stored);
  std::unique_lock lock{mutex_};
  const std::shared_ptr<const std::string> last = last_large_;
  lock.unlock();
  const bool known = last && *last == stored;
  std::optional<cache_entry> entry = cache_entry::decode(stored, known);
  if (!entry || known) return entry;
  auto copy = std::make_shared<const std::string>(stored);
  lock.lock();
  last_large_ = std::move(copy);
  return entry;
}

std::string cache_entry::encode() const {
  field_writer out{entry_format};
  out.number(max_stale.count()).text(value);
  for (const auto& [tag, generation] : born_in) out.text(tag).number(static_cast<std::int64_t>(generation));
  return out.sealed();
}

}  // namespace fencepost::detail
