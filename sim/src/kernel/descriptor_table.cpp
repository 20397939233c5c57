#include "kernel/descriptor_table.hpp"

#include <algorithm>

#include "network/socket.hpp"

namespace fencepost::sim::detail {

bool descriptor_table::low_numbers_are_free() { return fcntl(first_low * 3 / 4, F_GETFD) == -1; }

descriptor* descriptor_table::find_unusual(int fd) const {
  if (const std::size_t index = index_of(fd); index < slots_.size()) return slots_[index].target;
  const auto stray = strays_.find(fd);
  return stray == strays_.end() ? nullptr : stray->second.target;
}

int descriptor_table::add(std::unique_ptr<descriptor> opened, bool close_on_exec) {
  std::size_t index = slots_.size();
  if (free_.empty()) {
    if (index == 0) {
      slots_.reserve(8);
      free_.reserve(8);
    }
    // The table grows over a number that `dup2` chose.
    for (; !strays_.empty() && strays_.contains(number_of(index)); ++index) {
      slots_.push_back(strays_.extract(number_of(index)).mapped());
    }
    slots_.emplace_back();
  } else {
    std::ranges::pop_heap(free_, std::greater{});
    index = free_.back();
    free_.pop_back();
  }
  ++opened->numbers_;
  slots_[index] = {opened.release(), close_on_exec};
  return number_of(index);
}

int descriptor_table::duplicate(descriptor& target, int least, bool close_on_exec) {
  if (least <= number_of(0)) return add(std::unique_ptr<descriptor>{&target}, close_on_exec);
  int fd = least;
  while (!is_in_range(fd) || find(fd) != nullptr) fd = is_in_range(fd) ? fd + 1 : first_high;
  duplicate_to(target, fd, close_on_exec);
  return fd;
}

void descriptor_table::duplicate_to(descriptor& target, int fd, bool close_on_exec) {
  ++target.numbers_;
  if (std::erase(free_, index_of(fd)) > 0) std::ranges::make_heap(free_, std::greater{});
  release(std::exchange(slot_of(fd), {&target, close_on_exec}).target);
}

void descriptor_table::release(descriptor* target) {
  if (target != nullptr && --target->numbers_ == 0) std::default_delete<descriptor>{}(target);
}

bool descriptor_table::close(int fd) {
  descriptor* const target = find(fd);
  if (target == nullptr) return false;
  if (const std::size_t index = index_of(fd); index < slots_.size()) {
    slots_[index] = {};
    free_.push_back(index);
    std::ranges::push_heap(free_, std::greater{});
  } else {
    strays_.erase(fd);
  }
  release(target);
  return true;
}

// Their numbers are not given out again, so that a destructor's `close` hits nothing else.
void descriptor_table::close_network_sockets() {
  const auto is_one = [](const slot& each) {
    const socket* const found = each.target != nullptr ? each.target->as_socket() : nullptr;
    return found != nullptr && found->family() != AF_UNIX;
  };
  for (slot& each : slots_) {
    if (is_one(each)) release(std::exchange(each, {}).target);
  }
  for (auto each = strays_.begin(); each != strays_.end();) {
    if (const auto here = each++; is_one(here->second)) release(strays_.extract(here).mapped().target);
  }
}

void descriptor_table::close_all() {
  for (slot& each : slots_) release(std::exchange(each, {}).target);
  while (!strays_.empty()) release(strays_.extract(strays_.begin()).mapped().target);
  slots_.clear();
  free_.clear();
}

}  // namespace fencepost::sim::detail
