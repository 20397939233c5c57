#include "staging/sealed.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdint>

namespace fencepost::properties::internal {

std::string checksum_of(std::string_view bytes) {
  constexpr std::uint64_t offset_basis = 14'695'981'039'346'656'037U;
  constexpr std::uint64_t prime = 1'099'511'628'211U;
  std::uint64_t sum = offset_basis;
  for (const char each : bytes) sum = (sum ^ static_cast<std::uint8_t>(each)) * prime;
  return fmt::format("{:016x}", sum);
}

std::string seal(const std::vector<std::string>& fields) {
  std::string body;
  for (const std::string& each : fields) body += fmt::format("{}:{}", each.size(), each);
  return checksum_of(body) + body;
}

std::vector<std::string> unseal(std::string_view stored) {
  std::vector<std::string> fields;
  for (std::size_t place = 16; place < stored.size();) {
    std::size_t size = 0;
    const char* const colon = std::from_chars(&stored[place], stored.data() + stored.size(), size).ptr;
    place = std::min(static_cast<std::size_t>(colon - stored.data()) + 1, stored.size());
    place += fields.emplace_back(stored.substr(place, size)).size();
  }
  return seal(fields) == stored ? fields : std::vector<std::string>{};
}

}  // namespace fencepost::properties::internal
