#pragma once

#include <fencepost/store/record_store.hpp>
#include <map>
#include <memory>
#include <mutex>

namespace fencepost::detail {

/// The revision of each tag's record when an entry's load began. The empty tag stands for the whole cache.
/// Dropping a tag erases its record, after which no revision of it matches.
using generations = std::map<std::string, std::uint64_t>;

struct cache_entry {
  /// Nothing if the bytes are damaged, or from a newer release.
  static std::optional<cache_entry> decode(std::string_view stored, bool known_intact = false);

  [[nodiscard]] std::string encode() const;

  generations born_in;
  duration max_stale{};  ///< The entry is stale once its record has no more than this left.
  std::string_view value;
};

/// Decodes entries, and remembers the last large one. The readers of a hot key then each compare its bytes, which is
/// far faster than their checksum. Thread-safe.
class entry_decoder {
 public:
  std::optional<cache_entry> decode(std::string_view stored);

 private:
  std::mutex mutex_;
  std::shared_ptr<const std::string> last_large_;
};

}  // namespace fencepost::detail
