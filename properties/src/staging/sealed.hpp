// Sealed values, as docs/stores.md describes them. This shares no code with the library, so a change of the stored
// format cannot go unnoticed by being made on both sides.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fencepost::properties::internal {

std::string checksum_of(std::string_view bytes);
std::string seal(const std::vector<std::string>& fields);

/// Nothing unless the value is intact.
std::vector<std::string> unseal(std::string_view stored);

}  // namespace fencepost::properties::internal
