fencepost_library(fencepost fencepost)
fencepost_folders(fencepost stores common stores stores/rules stores/memory stores/redis)
fencepost_folders(fencepost primitives primitives primitives/*)
fencepost_folders(fencepost drivers stores/document stores/file)
fencepost_precompile(fencepost <boost/asio/co_spawn.hpp> <boost/asio/steady_timer.hpp> <fmt/format.h>)
target_link_libraries(fencepost
  PUBLIC Boost::headers Threads::Threads
  PRIVATE Boost::url fmt::fmt PkgConfig::fencepost_hiredis)

function(fencepost_driver folder batch)
  string(TOUPPER FENCEPOST_${folder} option)
  if(${option})
    fencepost_folders(fencepost ${batch} stores/${folder})
    target_compile_definitions(fencepost PRIVATE ${option})
    target_link_libraries(fencepost PRIVATE ${ARGN})
  endif()
endfunction()
fencepost_driver(tls drivers OpenSSL::SSL)
fencepost_driver(postgresql drivers PkgConfig::fencepost_libpq)
fencepost_driver(mongodb drivers PkgConfig::fencepost_mongoc)
# libbson declares an alignment on a typedef, which a smart pointer cannot carry.
target_compile_options(fencepost PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-align-mismatch>)
fencepost_driver(cosmos cosmos OpenSSL::Crypto $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(FENCEPOST_TESTS)
  add_subdirectory(test)
endif()
