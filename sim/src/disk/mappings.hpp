#pragma once

#include <sys/types.h>

#include <memory>
#include <span>
#include <vector>

namespace fencepost::sim::detail {

/// A descriptor of its own for a file that is mapped, since the program may close the one that it mapped.
struct mapped_file {
  mapped_file(int original, ino_t number);
  mapped_file(const mapped_file&) = delete;
  mapped_file& operator=(const mapped_file&) = delete;
  ~mapped_file();

  int fd;
  ino_t inode;
  bool is_writable = false;  ///< Through any part of this mapping.
};

/// Memory through which a process may write to a file with no call that could be seen.
struct mapping {
  std::span<char> memory;
  off_t offset = 0;
  std::shared_ptr<mapped_file> file;
};

/// The shared mappings of one process. Call it outside any node.
class mapping_table {
 public:
  void add(mapping made) { mappings_.push_back(std::move(made)); }
  [[nodiscard]] const std::vector<mapping>& all() const { return mappings_; }

  /// The parts of them that lie in `memory`.
  [[nodiscard]] std::vector<mapping> within(std::span<char> memory) const;

  void forget(std::span<char> memory);

  /// Makes each private, so that it can still be read and written but changes no file, and forgets it.
  void detach();

 private:
  std::vector<mapping> mappings_;
};

}  // namespace fencepost::sim::detail
