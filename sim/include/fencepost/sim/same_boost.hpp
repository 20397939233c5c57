// Asio's types differ between versions of Boost, so a program that mixed two would link and then misbehave.
#pragma once

#include <boost/version.hpp>

namespace fencepost::sim::detail {

/// The library defines this for its own version alone. If a linker misses it, build both with one Boost.
template <int Version>
void library_built_with_boost();

template <>
void library_built_with_boost<BOOST_VERSION>();

// Retained, so that `--gc-sections` does not drop the question.
[[gnu::used, gnu::retain]] static void (*const boost_check)() = library_built_with_boost<BOOST_VERSION>;

}  // namespace fencepost::sim::detail
