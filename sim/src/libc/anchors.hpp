#pragma once

namespace fencepost::sim::detail {

// A linker takes a file from a static library only if something refers to it, and a call to `send` from a shared
// library does not count. Each file of definitions therefore has one of these, and every world calls them.
void link_c11_threads();
void link_descriptors();
void link_files();
void link_folders();
void link_initialisers();
void link_names();
void link_polling();
void link_process();
void link_random();
void link_raw_calls();
void link_sockets();
void link_streams();
void link_synchronisation();
void link_threads();
void link_time();
void link_unsupported();

inline void link_libc_definitions() {
  link_c11_threads();
  link_descriptors();
  link_files();
  link_folders();
  link_initialisers();
  link_names();
  link_polling();
  link_process();
  link_random();
  link_raw_calls();
  link_sockets();
  link_streams();
  link_synchronisation();
  link_threads();
  link_time();
  link_unsupported();
}

}  // namespace fencepost::sim::detail
