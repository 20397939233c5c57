#include <pthread.h>
#include <sched.h>

#include "kernel/stopped_threads.hpp"
#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_threads() {}

FENCEPOST_LIBC(int, pthread_create,
               (pthread_t * handle, const pthread_attr_t* attributes, void* (*function)(void*), void* argument)) {
  machine* host = enter_node();
  if (host == nullptr) return real_pthread_create(handle, attributes, function, argument);
  return host->threads.create(handle, attributes, function, argument);
}

FENCEPOST_LIBC(int, pthread_join, (pthread_t handle, void** result)) {
  if (machine* host = enter_node()) return host->threads.join(handle, result);
  return was_stopped(handle) ? 0 : real_pthread_join(handle, result);
}

FENCEPOST_LIBC(int, pthread_detach, (pthread_t handle)) {
  machine* host = enter_node();
  if (host != nullptr) return host->threads.detach(handle);
  return was_stopped(handle) ? 0 : real_pthread_detach(handle);
}

FENCEPOST_LIBC(int, sched_yield, ()) {
  machine* host = enter_node();
  if (host == nullptr) return real_sched_yield();
  host->threads.yield();
  return 0;
}

// `std::thread::hardware_concurrency` asks this, and pools size themselves by it.
FENCEPOST_LIBC(int, get_nprocs, ()) { return current_machine == nullptr ? real_get_nprocs() : 2; }

FENCEPOST_LIBC(int, sched_getaffinity, (pid_t process, size_t size, cpu_set_t* allowed)) {
  const int result = real_sched_getaffinity(current_machine == nullptr ? process : 0, size, allowed);
  if (current_machine == nullptr || result != 0) return result;
  CPU_ZERO_S(size, allowed);
  for (const std::size_t core : {0U, 1U}) CPU_SET_S(core, size, allowed);
  return 0;
}

// LeakSanitizer yields at exit with its allocator locked, when looking the real function up would deadlock.
[[maybe_unused]] const int yield_looked_up = real_sched_yield();

}  // namespace fencepost::sim::detail
