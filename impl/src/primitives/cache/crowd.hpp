#pragma once

#include <atomic>
#include <boost/asio/any_io_executor.hpp>
#include <memory>

namespace fencepost::detail {

/// One store call among those of all the caches on an executor. When many are open at once, they can run out of time
/// by waiting for each other, in a connection or for the thread, and that says little about the store.
class call_in_crowd {
 public:
  static constexpr std::size_t crowd_size = 16;

  explicit call_in_crowd(const boost::asio::any_io_executor& executor);
  call_in_crowd(const call_in_crowd&) = delete;
  call_in_crowd& operator=(const call_in_crowd&) = delete;
  ~call_in_crowd() { --all_->open; }

  /// Whether there has been a crowd at any time since it began.
  [[nodiscard]] bool was_crowded() const { return all_->crowds != crowds_before_; }

  struct counts {
    std::atomic<std::size_t> open = 0;
    std::atomic<std::uint64_t> crowds = 0;  ///< Calls that made one, or joined one.
  };

 private:
  std::shared_ptr<counts> all_;
  std::uint64_t crowds_before_;
};

}  // namespace fencepost::detail
