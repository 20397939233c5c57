#pragma once

#include <fencepost/store.hpp>

// Each fills the parts of a store that it has. It is defined only if its CMake option is on.
namespace fencepost::detail {

void open_redis(store& opened, std::string_view url, const store_options& options);
void open_postgresql(store& opened, std::string_view url, const store_options& options);
void open_mongodb(store& opened, std::string_view url, const store_options& options);
void open_cosmos(store& opened, std::string_view url, const store_options& options);
void open_file(store& opened, std::string_view url, const store_options& options);

}  // namespace fencepost::detail
