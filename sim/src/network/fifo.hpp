#pragma once

#include <cstddef>
#include <vector>

namespace fencepost::sim::detail {

/// A contiguous queue. Unlike `std::deque`, an empty one owns no memory, and a world makes thousands.
template <class T>
class fifo {
 public:
  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] std::size_t size() const { return items_.size() - head_; }
  T& front() { return items_[head_]; }
  [[nodiscard]] const T& front() const { return items_[head_]; }
  T& back() { return items_.back(); }

  /// For appending to.
  std::vector<T>& tail() { return items_; }

  void pop(std::size_t count = 1) {
    head_ += count;
    if (head_ < size()) return;
    items_.erase(items_.begin(), items_.begin() + static_cast<std::ptrdiff_t>(head_));
    head_ = 0;
  }

 private:
  std::vector<T> items_;
  std::size_t head_ = 0;
};

}  // namespace fencepost::sim::detail
