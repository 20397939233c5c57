#include "libc/interpose.hpp"

#include <dlfcn.h>

#include <link.h>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <tuple>

namespace fencepost::sim::detail {

void* find_real_function(const char* name, const char* interceptor_name) {
  // Clang links a sanitizer's interceptors into the program, where RTLD_NEXT would skip them.
  void* found = dlsym(RTLD_DEFAULT, interceptor_name);
  // Before glibc 2.36, dlsym gives the oldest version of a symbol, whose condition variables have another layout.
  if (found == nullptr && std::string_view{name}.starts_with("pthread_cond_")) {
    found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  }
  if (found == nullptr) found = dlsym(RTLD_NEXT, name);
  if (found == nullptr) {
    std::ignore =
        std::fprintf(stderr, "fencepost: cannot find %s; the simulator needs a dynamically linked C library\n", name);
    std::abort();
  }
  return found;
}

// Not by `dladdr`, which searches all of a library's symbols.
bool is_in_library(const void* code, std::string_view part) {
  struct question {
    std::uintptr_t address;
    std::string_view part;
  } asked{reinterpret_cast<std::uintptr_t>(code), part};
  const auto holds = [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
    const auto& [address, wanted] = *static_cast<const question*>(data);
    if (std::string_view{library->dlpi_name}.find(wanted) == std::string_view::npos) return 0;
    return static_cast<int>(
        std::ranges::any_of(std::span{library->dlpi_phdr, library->dlpi_phnum}, [&](const auto& segment) {
          return segment.p_type == PT_LOAD && address - library->dlpi_addr - segment.p_vaddr < segment.p_memsz;
        }));
  };
  return dl_iterate_phdr(holds, &asked) != 0;
}

}  // namespace fencepost::sim::detail
