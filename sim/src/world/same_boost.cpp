#include <fencepost/sim/same_boost.hpp>

template <>
void fencepost::sim::detail::library_built_with_boost<BOOST_VERSION>() {}
