#pragma once

#include <fencepost/store/record_store.hpp>
#include <memory>

namespace fencepost::detail {

/// `real`, behind a store that makes one request for equal reads, or erases, that overlap. Null stays null.
///
/// A caller shares only a request that has not been sent, so every answer is as fresh as its own would have been.
/// One that finds no equal request on its way is sent at once. The rest gather until that has ended, but for no more
/// than an eighth of their time.
std::shared_ptr<record_store> with_merged_requests(std::shared_ptr<record_store> real);

}  // namespace fencepost::detail
