#include "disk/unflushed_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace fencepost::sim::detail {
namespace {

constexpr off_t sector_of(off_t offset) { return offset - (offset % unflushed_file::sector_size); }

enum class file_fate : std::uint8_t { kept, lost, cut_short, torn };

}  // namespace

void unflushed_file::preserve(int fd, byte_range changing) {
  int reader = -1;  // `fd` may be open only for writing.
  const off_t end = std::min(changing.to, flushed_size_);
  for (off_t at = sector_of(changing.from); changing.from < end && at < end; at += sector_size) {
    const auto [place, is_new] = flushed_sectors_.try_emplace(at);
    if (!is_new) continue;
    if (reader < 0) reader = open(("/proc/self/fd/" + std::to_string(fd)).c_str(), O_RDONLY | O_CLOEXEC);
    place->second.resize(static_cast<std::size_t>(std::min(sector_size, flushed_size_ - at)));
    std::ignore = pread(reader, place->second.data(), place->second.size(), at);
  }
  if (reader >= 0) close(reader);
}

void unflushed_file::flush(byte_range flushed, off_t size) {
  // What the file has gained holds zeros until it is flushed too.
  for (off_t at = sector_of(flushed_size_); flushed_size_ < size && at < size; at += sector_size) {
    if (at >= flushed_size_ || flushed_sectors_.contains(at)) {
      flushed_sectors_[at].resize(static_cast<std::size_t>(std::min(sector_size, size - at)));
    }
  }
  flushed_size_ = size;
  flushed_sectors_.erase(flushed_sectors_.lower_bound(size), flushed_sectors_.end());
  flushed_sectors_.erase(flushed_sectors_.lower_bound(flushed.from), flushed_sectors_.lower_bound(flushed.to));
}

void unflushed_file::lose_power(int fd, random chance, bool loses_all) const {
  const auto fate = loses_all ? file_fate::lost : static_cast<file_fate>(chance.below(4));
  if (fate == file_fate::kept) return;
  const off_t written_size = lseek(fd, 0, SEEK_END);
  off_t size = flushed_size_;
  if (fate == file_fate::cut_short && written_size > size) size = chance.between(size, written_size);
  if (fate != file_fate::lost && (fate == file_fate::torn || written_size < size) && !chance.one_in(3))
    size = written_size;

  for (const auto& [at, bytes] : flushed_sectors_) {
    const bool is_lost = fate == file_fate::lost || at >= written_size || chance.one_in(2);
    if (is_lost) std::ignore = pwrite(fd, bytes.data(), bytes.size(), at);
  }
  // The size may reach the disk before the data does.
  static constexpr std::array<char, sector_size> zeros{};
  for (off_t at = flushed_size_; fate == file_fate::torn && at < size; at = sector_of(at) + sector_size) {
    const auto length = static_cast<std::size_t>(sector_of(at) + sector_size - at);
    if (chance.one_in(2)) std::ignore = pwrite(fd, zeros.data(), length, at);
  }
  std::ignore = ftruncate(fd, size);
}

}  // namespace fencepost::sim::detail
