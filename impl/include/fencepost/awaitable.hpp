#pragma once

#include <utility>  // Boost 1.81's awaitable.hpp uses std::exchange without including this.
//
#include <boost/asio/awaitable.hpp>
#include <fencepost/same_boost.hpp>

namespace fencepost {

/// Every operation of the library is one of these. A terminal cancellation ends it with a `system_error` of
/// `operation_aborted`; every expected outcome is a value.
using boost::asio::awaitable;

}  // namespace fencepost
