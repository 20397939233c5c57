#pragma once

#include <array>
#include <filesystem>

#include "stores/document/document.hpp"

namespace fencepost::detail::documents {

/// Documents as files, shared by the processes of one machine. Its calls block, and throw `std::system_error`.
/// Thread-safe.
class folder {
 public:
  explicit folder(std::filesystem::path root) : root_{std::move(root)} {}

  [[nodiscard]] reading get(const std::string& id) const;
  bool put(const std::string& id, const std::string& etag, const change& wanted, const std::string& new_etag,
           deadline by);

 private:
  /// Removes what has expired from one subfolder, at most once a minute. Its lock is held.
  void sweep(const std::filesystem::path& subfolder);

  std::filesystem::path root_;
  std::array<std::atomic<deadline>, 256> next_sweep_{};
};

}  // namespace fencepost::detail::documents
