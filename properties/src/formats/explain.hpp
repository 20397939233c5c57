#pragma once

#include <fencepost/properties/suite.hpp>

namespace fencepost::properties::internal {

/// Such as `pause of a for 3.100 s`.
std::string describe(const sim::fault& fault);

/// Whether only a checker cares for it, so that it is shown only if a finding names it.
bool is_bookkeeping(const model::operation& what);

/// A headline that ends with `remark`, what broke, and the operations and faults that led there.
std::string explain(const scenario& script, const outcome& result, std::string_view property, std::string_view remark);

}  // namespace fencepost::properties::internal
