#pragma once

#include <fencepost/store/lock_store.hpp>

namespace fencepost::detail {

/// A lock store that can remove every trace of a name, with its last token. Only for names that a test made up.
class purgeable_locks : public lock_store {
 public:
  virtual awaitable<store_result<void>> purge(const std::string& key, deadline by) = 0;
};

}  // namespace fencepost::detail
