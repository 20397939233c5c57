#include "disk/mappings.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace fencepost::sim::detail {
namespace {

/// The end of the last page that `memory` touches.
char* page_end(std::span<char> memory) {
  const auto page = static_cast<std::size_t>(getpagesize());
  return memory.data() + ((memory.size() + page - 1) / page * page);
}

void add_part(const mapping& whole, char* from, char* to, std::vector<mapping>& into) {
  from = std::max(from, whole.memory.data(), std::less{});
  to = std::min(to, page_end(whole.memory), std::less{});
  if (std::less{}(from, to)) into.push_back({{from, to}, whole.offset + (from - whole.memory.data()), whole.file});
}

}  // namespace

mapped_file::mapped_file(int original, ino_t number) : fd{fcntl(original, F_DUPFD_CLOEXEC, 0)}, inode{number} {}

mapped_file::~mapped_file() { close(fd); }

std::vector<mapping> mapping_table::within(std::span<char> memory) const {
  std::vector<mapping> parts;
  for (const mapping& each : mappings_) add_part(each, memory.data(), page_end(memory), parts);
  return parts;
}

void mapping_table::forget(std::span<char> memory) {
  for (const mapping& each : std::exchange(mappings_, {})) {
    add_part(each, each.memory.data(), memory.data(), mappings_);
    add_part(each, page_end(memory), page_end(each.memory), mappings_);
  }
}

void mapping_table::detach() {
  for (const mapping& each : std::exchange(mappings_, {})) {
    std::ignore = mmap(each.memory.data(), each.memory.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
                       each.file->fd, each.offset);
  }
}

}  // namespace fencepost::sim::detail
