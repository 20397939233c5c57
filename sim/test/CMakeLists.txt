pkg_check_modules(fencepost_event_loops REQUIRED IMPORTED_TARGET libcurl libevent libuv)
fencepost_tests(fencepost_sim_tests
  fencepost::sim OpenSSL::SSL PkgConfig::fencepost_hiredis PkgConfig::fencepost_event_loops rapidcheck)
file(GLOB tests CONFIGURE_DEPENDS *.cpp)
file(GLOB programs CONFIGURE_DEPENDS programs/*.cpp)
fencepost_batch(fencepost_sim_tests tests ${tests})
fencepost_batch(fencepost_sim_tests programs ${programs})
fencepost_precompile(fencepost_sim_tests <boost/asio.hpp> <test_framework.hpp>)

# A program that believes in another version of Boost must not link.
foreach(library fencepost fencepost_sim)
  string(REPLACE "_" "/" folder ${library})
  add_test(NAME "packaging: ${library} refuses another Boost" COMMAND ${CMAKE_CXX_COMPILER} -xc++ /dev/null -xnone
    "-I$<JOIN:$<TARGET_PROPERTY:${library},INCLUDE_DIRECTORIES>,;-I>" -DBOOST_VERSION_HPP -DBOOST_VERSION=1
    -include ${folder}/same_boost.hpp -Wl,--gc-sections $<TARGET_FILE:${library}> -o never_made COMMAND_EXPAND_LISTS)
  set_tests_properties("packaging: ${library} refuses another Boost" PROPERTIES LABELS packaging
    PASS_REGULAR_EXPRESSION "library_built_with_boost<1>")
endforeach()
