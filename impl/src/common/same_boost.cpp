#include <fencepost/same_boost.hpp>

template <>
void fencepost::detail::library_built_with_boost<BOOST_VERSION>() {}
