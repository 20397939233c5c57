#pragma once

#include <sys/types.h>

#include <fencepost/sim/random.hpp>
#include <map>
#include <string>

namespace fencepost::sim::detail {

struct byte_range {
  off_t from = 0;
  off_t to = 0;
};

/// How a real file differs from what was last flushed of it. Call it outside any node.
class unflushed_file {
 public:
  /// A sector is written whole or not at all.
  static constexpr off_t sector_size = 512;

  explicit unflushed_file(off_t flushed_size) : flushed_size_{flushed_size} {}

  /// Before these bytes change or are cut off.
  void preserve(int fd, byte_range changing);

  /// Makes these bytes and the file's `size` durable, and no others.
  void flush(byte_range flushed, off_t size);

  /// Leaves in the file what the seed lets survive, which is only what was flushed if it `loses_all`.
  void lose_power(int fd, random chance, bool loses_all) const;

 private:
  off_t flushed_size_;
  std::map<off_t, std::string> flushed_sectors_;  ///< By offset. The others below `flushed_size_` are unchanged.
};

}  // namespace fencepost::sim::detail
