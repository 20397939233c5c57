#pragma once

#include <algorithm>
#include <cstddef>

namespace fencepost::detail::redis {

/// How many requests a connection may have unanswered. Redis runs all that it is sent before it turns to another
/// client, so a long pipeline of large values would hold up everybody's renewals.
///
/// The size of a reply is not known until it comes. So each burst starts small, and grows while its values are.
class send_window {
 public:
  static constexpr std::size_t first_size = 16;
  static constexpr std::size_t most_bytes = std::size_t{4} << 20U;

  [[nodiscard]] bool has_room(std::size_t unanswered) const {
    return unanswered == 0 || (unanswered < size_ && (unanswered + 1) * recent_bytes_ <= most_bytes);
  }

  void note_request(std::size_t bytes) { recent_bytes_ = std::max(recent_bytes_, bytes); }

  /// It grows fourfold in a round trip.
  void note_reply(std::size_t bytes, std::size_t still_to_do) {
    recent_bytes_ = std::max(recent_bytes_ - (recent_bytes_ / 8), bytes);
    size_ = std::min(size_ + 3, first_size + (4 * still_to_do));
  }

 private:
  std::size_t size_ = first_size;
  std::size_t recent_bytes_ = 0;  ///< The largest request or reply of late.
};

}  // namespace fencepost::detail::redis
