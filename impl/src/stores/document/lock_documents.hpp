// How locks and throttles are kept in documents.
#pragma once

#include "stores/document/document.hpp"

namespace fencepost::detail::documents {

/// Without the waiters that have dropped out.
lock_record lock_in(const reading& seen);

document document_of(const lock_record& lock);

/// Zero for a grant, which `log` then holds if it is new, and else the time until there can be one.
duration throttle_rule(const reading& seen, store_time margin, const throttle_request& request,
                       std::optional<change>& log);

}  // namespace fencepost::detail::documents
