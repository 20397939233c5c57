fencepost_library(fencepost_model model)
fencepost_folders(fencepost_model checkers breaker cache history jobs liveness lock snapshot store)
fencepost_folders(fencepost_model linearizability linearizability formats)
target_link_libraries(fencepost_model PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(FENCEPOST_TESTS)
  add_subdirectory(test)
endif()
