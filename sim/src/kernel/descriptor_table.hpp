#pragma once

#include <map>

#include "kernel/descriptor.hpp"

namespace fencepost::sim::detail {

/// A node's simulated descriptors. Files and the standard streams stay real, so the two kinds keep to different
/// numbers.
///
/// The first 512 are numbered from 512, where `select` can name them, and the rest from 2^24.
class descriptor_table {
 public:
  static constexpr int first_low = 512;
  static constexpr int first_high = 1 << 24;

  /// Whether the process has so few real descriptors open that the low numbers can be used.
  static bool low_numbers_are_free();

  explicit descriptor_table(bool low_numbers) : low_count_{low_numbers ? std::size_t{first_low} : 0} {}
  descriptor_table(const descriptor_table&) = delete;
  descriptor_table& operator=(const descriptor_table&) = delete;
  ~descriptor_table() { close_all(); }

  /// Under the lowest number that is free.
  int add(std::unique_ptr<descriptor> opened, bool close_on_exec);

  /// Gives `target` another number, the lowest that is free from `least`.
  int duplicate(descriptor& target, int least, bool close_on_exec);

  /// Gives it this number, which may be that of a real descriptor, in place of whatever had it.
  void duplicate_to(descriptor& target, int fd, bool close_on_exec);

  bool close(int fd);
  void close_all();

  /// Whether the number is for the simulator to answer for, open or not.
  [[nodiscard]] bool covers(int fd) const { return is_in_range(fd) || (!strays_.empty() && strays_.contains(fd)); }
  [[nodiscard]] bool is_in_range(int fd) const {
    return static_cast<std::size_t>(fd) - first_low < low_count_ || fd >= first_high;
  }

  [[nodiscard]] descriptor* find(int fd) const {
    const std::size_t low = static_cast<std::size_t>(fd) - first_low;
    return low < low_count_ && low < slots_.size() ? slots_[low].target : find_unusual(fd);
  }

  /// The descriptor must be open.
  bool& close_on_exec(int fd) { return slot_of(fd).close_on_exec; }

  template <class Function>
  void for_each(Function visit) const {
    for (const slot& each : slots_) {
      if (each.target != nullptr) visit(*each.target);
    }
    for (const auto& [fd, each] : strays_) visit(*each.target);
  }

  /// Those that lead to other nodes.
  void close_network_sockets();

 private:
  struct slot {
    descriptor* target = nullptr;  ///< Owned by all the slots that name it.
    bool close_on_exec = false;
  };

  [[nodiscard]] std::size_t index_of(int fd) const {
    if (const std::size_t low = static_cast<std::size_t>(fd) - first_low; low < low_count_) return low;
    return fd >= first_high ? static_cast<std::size_t>(fd - first_high) + low_count_ : SIZE_MAX;
  }
  [[nodiscard]] int number_of(std::size_t index) const {
    return index < low_count_ ? first_low + static_cast<int>(index) : first_high + static_cast<int>(index - low_count_);
  }
  [[nodiscard, gnu::noinline]] descriptor* find_unusual(int fd) const;
  slot& slot_of(int fd) { return index_of(fd) < slots_.size() ? slots_[index_of(fd)] : strays_[fd]; }
  static void release(descriptor* target);

  std::size_t low_count_;
  std::vector<slot> slots_;
  std::vector<std::size_t> free_;  ///< A heap, with the lowest on top.
  std::map<int, slot> strays_;     ///< Numbers that `dup2` chose outside `slots_`.
};

}  // namespace fencepost::sim::detail
