#pragma once

#include <fencepost/store/record_store.hpp>
#include <map>

namespace fencepost::detail {

/// The revision of each tag's record when an entry's load began. The empty tag stands for the whole cache.
/// Dropping a tag erases its record, after which no revision of it matches.
using generations = std::map<std::string, std::uint64_t>;

struct cache_entry {
  /// Nothing if the bytes are damaged, or from a newer release.
  static std::optional<cache_entry> decode(std::string_view stored);

  [[nodiscard]] std::string encode() const;

  generations born_in;
  duration max_stale{};  ///< The entry is stale once its record has no more than this left.
  std::string_view value;
};

}  // namespace fencepost::detail
