#pragma once

#include <cstdio>

namespace fencepost::sim::detail {

class machine;

/// A `FILE` whose reads and writes come through the simulator, which those of the C library's own do not.
struct stream {
  int fd = -1;               ///< -1 once its process has gone.
  machine* owner = nullptr;  ///< Null for one that any node may use.
  std::FILE* file = nullptr;
  bool is_busy = false;  ///< A thread is in its read or write.
};

/// As a process ends: what its streams have buffered is lost, and they never reach a descriptor again.
void detach_streams(machine& host);

}  // namespace fencepost::sim::detail
