#pragma once

#include <fencepost/observer.hpp>

namespace fencepost::detail {

/// Call it with no lock held.
void emit_event(const observer& listener, const event& happened) noexcept;

}  // namespace fencepost::detail
